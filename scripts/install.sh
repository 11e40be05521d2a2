#!/usr/bin/env bash
# Usage: install.sh install|uninstall
#
# Does the work of `make install` and `make uninstall`. docs/guides/operating.md lists the variables.
set -euo pipefail
umask 022

project=$(dirname "$0")/..
binaries=${PEERD_BIN:-$project/.build/release}
root=${DESTDIR-}
prefix=${PREFIX:-/usr/local}

fail() {
    echo "$1" >&2
    exit 2
}

# The units name the daemon by this path, and systemd gives meanings to most other characters.
[[ $prefix =~ ^/[[:alnum:]/._+-]*$ ]] ||
    fail "PREFIX must be an absolute path of letters, digits and / . _ + -, not: $prefix"
prefix=${prefix%/}

# Each is where its reader looks, given this prefix.
units=${UNITDIR:-$prefix/lib/systemd/system}
user_units=$prefix/lib/systemd/user
firewalld=/etc/firewalld/services
zsh=$prefix/share/zsh/site-functions
case $prefix in
    /usr)
        firewalld=/usr/lib/firewalld/services
        [[ ! -e /etc/debian_version ]] || zsh=/usr/share/zsh/vendor-completions
        ;;
    /usr/local) ;;
    *) user_units=$prefix/share/systemd/user ;;
esac

# each_file ACTION: calls ACTION KIND PATH COMMAND..., where COMMAND prints what PATH is to hold.
each_file() {
    "$1" program "$prefix/bin/peerd" cat "$binaries/peerd"
    "$1" program "$prefix/bin/peerctl" cat "$binaries/peerctl"
    "$1" data "$units/peerd.service" unit peerd.service
    "$1" data "$units/peerd.socket" unit peerd.socket
    "$1" data "$units/peerd-mirror@.service" unit peerd-mirror@.service
    "$1" data "$user_units/peerd.service" unit user/peerd.service
    "$1" data "$prefix/share/peerd/bluetooth.conf" cat "$project/systemd/bluetooth.conf"
    "$1" data "$prefix/lib/sysusers.d/peerd.conf" cat "$project/systemd/peerd.sysusers"
    "$1" data "$prefix/lib/modules-load.d/peerd.conf" cat "$project/systemd/peerd.modules-load"
    "$1" data "$prefix/share/man/man1/peerctl.1" built peerctl manual
    "$1" data "$prefix/share/man/man5/peerd.conf.5" man_page peerd.conf.5
    "$1" data "$prefix/share/man/man8/peerd.8" man_page peerd.8
    "$1" data "$prefix/share/bash-completion/completions/peerctl" built peerctl completion bash
    "$1" data "$prefix/share/fish/vendor_completions.d/peerctl.fish" built peerctl completion fish
    "$1" data "$zsh/_peerctl" built peerctl completion zsh
    "$1" config /etc/peerd/peerd.conf cat "$project/config/peerd.conf"
    "$1" config /etc/ufw/applications.d/peerd cat "$project/config/ufw/peerd"
    "$1" data "$firewalld/peerd.xml" cat "$project/config/firewalld/peerd.xml"
    local example
    for example in "$project"/config/wifi/*; do
        "$1" data "$prefix/share/doc/peerd/examples/wifi/${example##*/}" cat "$example"
    done
}

# Runs one of the programs, through $EMULATOR if they are for another processor.
built() { ${EMULATOR:+"$EMULATOR"} "$binaries/$1" "${@:2}"; }

unit() { sed "s|/usr/bin/peer|$prefix/bin/peer|" "$project/systemd/$1"; }

man_page() {
    built peerd --help |
        awk -v version="$(built peerd --version)" -f "$project/scripts/man-page.awk" - \
            "$project/docs/man/$1.in"
}

# A user who installs under their own prefix goes without the system's files.
is_out_of_reach() { [[ $1 == /etc/* && -z $root && ! -w /etc ]]; }

put() {
    local kind=$1 path=$root$2 mode=644
    ! is_out_of_reach "$2" || return 0
    if [[ $kind == config && (-e $path || -L $path) ]]; then
        echo "Keeping $path"
        return
    fi
    "${@:3}" >"$scratch"
    if [[ $kind == program ]]; then
        "${STRIP:-strip}" "$scratch"
        mode=755
    fi
    echo "Installing $path"
    # This makes a new file, so a running daemon keeps its old one.
    install -DT -m "$mode" "$scratch" "$path"
}

take() {
    local kind=$1 path=$root$2
    [[ -e $path ]] && ! is_out_of_reach "$2" || return 0
    if [[ $kind == config ]] && ! "${@:3}" | cmp --silent - "$path"; then
        echo "Keeping $path, which differs from the default"
    else
        echo "Removing $path"
        rm "$path"
    fi
}

manages_systemd() { [[ -z $root && $EUID == 0 && -d /run/systemd/system ]]; }
owns_service() { [[ $(systemctl show --value -p FragmentPath peerd.service) -ef $units/peerd.service ]]; }

case ${1-} in
    install)
        scratch=$(mktemp)
        trap 'rm -f "$scratch"' EXIT
        each_file put
        is_out_of_reach /etc/peerd || mkdir -p "$root/etc/peerd/peerd.conf.d"
        if manages_systemd; then
            systemctl daemon-reload
            if owns_service; then
                systemd-sysusers "$prefix/lib/sysusers.d/peerd.conf"
                modprobe --quiet tcp_bbr 2>/dev/null || true
                systemctl try-restart peerd.service
                echo "To run it now and at every boot: sudo systemctl enable --now peerd"
            else
                echo "systemd does not take peerd.service from $units; see docs/guides/operating.md"
            fi
        fi
        ;;
    uninstall)
        if manages_systemd && owns_service; then systemctl disable --now peerd.socket peerd.service; fi
        each_file take
        if [[ -d $root/etc/peerd/peerd.conf.d ]] && ! is_out_of_reach /etc/peerd; then
            rmdir --ignore-fail-on-non-empty "$root/etc/peerd/peerd.conf.d" "$root/etc/peerd"
        fi
        if manages_systemd; then systemctl daemon-reload; fi
        ;;
    *) fail "Usage: install.sh install|uninstall" ;;
esac
