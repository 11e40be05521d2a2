"""What passes on a link that nobody uses."""

from harness import frames, wait_until
from harness.capture import Capture
from harness.tracer import Tracer
from harness.wire import WirePeer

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


def test_a_flood_of_beats_does_not_cost_a_system_call_for_each(lab, alice):
    link = WirePeer(lab).connect(alice)
    link.sync()
    tracer = Tracer(alice.host, alice.process.pid, "setsockopt")

    # Each changes the interval. They fit in one TLS record, so one read brings them all.
    link.write(*(frames.frame(frames.BEAT, frames.u64(5000 + 1000 * (n % 2))) for n in range(1000)))
    link.sync()

    wait_until(lambda: "setsockopt(" in tracer.log, "the socket is tuned to the new interval")
    assert tracer.log.count("setsockopt(") < 100
