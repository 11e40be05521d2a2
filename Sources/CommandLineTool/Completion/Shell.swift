import Model

/// A shell's completion script, and the answers to its questions.
///
/// The scripts know no commands: they call `peerctl completion SHELL -- WORD...` at each Tab. The answer
/// is the line `files`, or the line `words` and then one candidate a line. No script evaluates it.
enum Shell: String, CaseIterable {
    case bash, zsh, fish

    init(named name: String) throws(PeerError) {
        guard let shell = Shell(rawValue: name) else {
            throw .invalid("there is no completion for \(name.quoted); use bash, zsh or fish")
        }
        self = shell
    }

    /// zsh and fish give the unquoted words up to the cursor, and get a summary after each candidate.
    /// bash gives the raw text that it will keep and the text that it will replace, and gets replacements.
    func answer(_ question: [String], from completer: Completer) -> [String] {
        let typed = BashLine(question.joined())
        let words = self == .bash ? typed.earlier + [typed.current] : question
        let offer = completer.offer(after: Array(words.dropFirst().dropLast()), current: words.last ?? "")
        guard case .words(let candidates) = offer else { return ["files"] }
        guard self == .bash else { return ["words"] + candidates.map { "\($0.word)\t\($0.summary)" } }
        let kept = BashLine(question.first ?? "")
        return ["words"]
            + candidates.map(\.word).filter { $0.utf8.starts(with: typed.current.utf8) }.map(kept.ending)
    }

    var script: String {
        switch self {
        case .bash:
            #"""
            # bash completion for peerctl
            _peerctl() {
                local line=${COMP_LINE:0:COMP_POINT} answer
                mapfile -t answer < <(command peerctl completion bash -- "${line%"$2"}" "$2" 2>/dev/null)
                COMPREPLY=("${answer[@]:1}")
                if [[ ${answer[0]-} == files ]]; then compopt -o default; fi
            }
            complete -F _peerctl peerctl
            """#
        case .zsh:
            #"""
            #compdef peerctl
            _peerctl() {
                local line expl
                local -a answer names labels
                answer=("${(@f)$(command peerctl completion zsh -- \
                    "${(@Q)words[1,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
                if [[ $answer[1] == files ]]; then
                    compset -P 1 '--*='
                    _files
                    return
                fi
                for line in "${(@)answer[2,-1]}"; do
                    names+=("${line%%$'\t'*}")
                    labels+=("${line/$'\t'/  }")
                done
                _wanted values expl peerctl compadd -l -d labels -a names
            }
            if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
                _peerctl "$@"
            else
                compdef _peerctl peerctl
            fi
            """#
        case .fish:
            #"""
            # fish completion for peerctl
            function __peerctl_complete
                set -l current (commandline -ct)
                set -l answer (command peerctl completion fish -- (commandline -opc) "$current" 2>/dev/null)
                if test "$answer[1]" = files
                    __fish_complete_path (string replace -r -- '^--[^=]*=' '' "$current") |
                        string replace -r -- '^' (string match -r -- '^--[a-z-]*=|^' "$current")
                else
                    string join \n -- $answer[2..]
                end
            end
            complete -c peerctl -f -a '(__peerctl_complete)'
            """#
        }
    }
}
