"""What passes on a link that nobody uses."""

from harness import wait_until
from harness.capture import Capture

# A frame of one number, in a TLS record.
BEAT_BYTES = 34


def test_the_dialler_alone_sends_beats_and_they_get_no_answer(lab):
    listener = lab.daemon("listener", browse="no", link_timeout="4s")
    dialler = lab.daemon("dialler", link_timeout="4s")
    dialler.wait_connected(listener)

    def sizes(capture):
        return [(each.destination_port, len(each.payload)) for each in capture.packets("tcp") if each.payload]

    beats = [(listener.port, BEAT_BYTES)] * 5
    with Capture(dialler.host.link) as capture:
        wait_until(lambda: sizes(capture)[-5:] == beats, "five beats pass, with nothing between")

    assert listener.is_connected(dialler)
