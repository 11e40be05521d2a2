"""What the daemon tells systemd and takes from it, with systemd played by sockets."""

from harness import manager, wait_until


def test_it_reports_each_stage_of_its_life(lab):
    config = lab.directory / "peerd.conf"
    config.touch()
    alice = lab.daemon("alice", start=False, config=config)
    notices = manager.notifications(lab, alice)
    alice.launch()

    notices.next("READY", "1")
    assert alice.status()["name"] == "alice"
    lab.daemon("bob")
    notices.next("STATUS", "1 peer connected")

    # systemd waits for READY after RELOADING, whether or not the files were good.
    for text in ["Grace=5\n", "Grace=soon\n"]:
        config.write_text(text)
        alice.reload()
        notices.next("RELOADING", "1")
        notices.next("READY", "1")

    alice.stop()
    notices.next("STOPPING", "1")


def test_an_idle_daemon_feeds_the_watchdog(lab):
    alice = lab.daemon("alice", start=False)
    notices = manager.notifications(lab, alice, WATCHDOG_USEC="400000")
    alice.launch()

    notices.next("READY", "1")
    for _ in range(4):
        notices.next("WATCHDOG", "1")


def test_an_activated_socket_holds_calls_until_the_daemon_is_there(lab):
    alice = lab.daemon("alice", start=False)
    manager.activate(lab, alice)
    inode, ids = alice.socket.stat().st_ino, []

    for _ in range(2):
        early = alice.control()
        call = early.submit("daemon.id")
        alice.start()
        ids.append(early.result(call)["id"])
        alice.stop()
        assert alice.socket.stat().st_ino == inode
    assert ids == [alice.id] * 2


def test_descriptors_meant_for_another_process_are_ignored(lab):
    alice = lab.daemon("alice", start=False)
    alice.options["env"] = {"LISTEN_PID": "1", "LISTEN_FDS": "1"}
    alice.start()

    assert alice.peerctl("id").out.strip() == alice.id


def test_the_journal_gets_fields_in_place_of_lines(lab, alice):
    second = lab.daemon("second", alice.host, start=False)
    journal = manager.journal(lab, second)
    second.launch()

    warning = journal.next("PEERD_WARNING", "port_taken")
    assert warning["PRIORITY"] == "4" and "21421" in warning["MESSAGE"]
    entry = journal.next("MESSAGE", "connected to alice")
    assert (entry["PEERD_PEER"], entry["PEERD_PEER_NAME"], entry["PRIORITY"]) == (alice.id, "alice", "6")
    assert second.process.err == ""


def test_the_log_level_chooses_the_lines_and_follows_a_reload(lab, alice):
    config = lab.directory / "peerd.conf"
    config.write_text("LogLevel=warning\n")
    quiet = lab.daemon("quiet", alice.host, config=config)
    silent = lab.daemon("silent", alice.host, log_level="error")
    for daemon in quiet, silent:
        daemon.wait_connected(alice)

    [line] = quiet.process.err.splitlines()
    assert line.startswith("peerd: warning: port 21421 is taken")
    assert silent.process.err == ""

    config.write_text("LogLevel=info\nInboxSize=1M\n")
    quiet.reload()
    wait_until(lambda: quiet.status()["inbox"]["limit"] == 1 << 20, "the reload is done")
    lab.daemon("bob")
    quiet.process.wait_for_output("connected to bob")


def test_repeated_lines_are_left_out_except_when_debugging(lab):
    alice, bob = lab.daemon("alice"), lab.daemon("bob", log_level="debug")
    lines = {}
    for daemon, other in [(alice, bob), (bob, alice)]:
        daemon.wait_connected(other)
        for _ in range(60):
            daemon.trust(other)
        lines[daemon] = [line for line in daemon.process.err.splitlines() if "trust" in line]

    assert (len(lines[alice]), len(lines[bob])) == (20, 60)
    assert "leaving out" in lines[alice][-1]
    lab.daemon("carol")
    alice.process.wait_for_output("connected to carol")
