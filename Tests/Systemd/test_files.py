"""Files between users whose homes the sandboxed service cannot open."""


def test_members_of_the_group_send_and_receive_in_private_homes(alice, bob):
    for machine, user in [(alice, "sender"), (bob, "receiver")]:
        machine.run("useradd", "--create-home", "--groups", "peerd", user)
        machine.run("chmod", "700", f"/home/{user}")
        machine.run("ls", f"/home/{user}", user="peerd", status=2)
    bob.peerctl("trust", alice.status()["id"])
    make = """
        cd /home/sender && umask 077 && mkdir -p out/tools/empty
        head -c 3000000 /dev/urandom >out/report
        echo 'echo ran' >out/tools/run && chmod u+x out/tools/run
    """
    alice.run("sh", "-ec", make, user="sender")

    alice.peerctl("send-file", "bob", "/home/sender/out/report", "/home/sender/out/tools", user="sender")
    bob.peerctl("receive", "/home/receiver/in", user="receiver")

    sent, received = alice.path("/home/sender/out"), bob.path("/home/receiver/in")
    assert (received / "report").read_bytes() == (sent / "report").read_bytes()
    assert bob.run("sh", "-c", "/home/receiver/in/tools/run", user="receiver").out == "ran\n"
    listing = bob.run("find", "/home/receiver/in", "-mindepth", "1", "-printf", "%P %y %u:%g\n").out
    assert sorted(listing.splitlines()) == [
        "report f receiver:receiver",
        "tools d receiver:receiver",
        "tools/empty d receiver:receiver",
        "tools/run f receiver:receiver",
    ]
    assert bob.peerctl("call", "file.list", user="receiver").json["files"] == []
