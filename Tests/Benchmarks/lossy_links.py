"""How long queued commands take on a lossy LAN, with several values of LinkTimeout side by side."""

import argparse
import math
import secrets
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from report import percentile

from harness import Lab, sandbox, wait_until
from harness.mesh import metric

LINK_TIMEOUTS = ["2s", "6s", "30s"]
ROBOTS = 6
COMMANDS_PER_SECOND = 2
LONGEST_WAIT_SECONDS = 300


class Fleet:
    def __init__(self, lab, link_timeout, arguments):
        key = lab.directory / "mesh.key"
        key.write_text(secrets.token_hex(32))

        def daemon(name, **settings):
            host = lab.host(name)
            if arguments.congestion:
                host.sysctl("net.ipv4.tcp_congestion_control", arguments.congestion)
            return lab.daemon(name, host, mesh_key_file=key, link_timeout=link_timeout, **settings)

        self.base = daemon("base")
        self.robots = [daemon(f"robot{number}", group="robots") for number in range(ROBOTS)]
        self.base.wait_connected(*self.robots)
        wait_until(lambda: all(peer["groups"] for peer in self.base.peers()), "the base knows the group")
        self.readers = [robot.subscribe() for robot in self.robots]
        self.links_before = metric(self.base, "links_total")

    def lose(self, percent):
        # A packet passes two ports of the switch.
        for daemon in [self.base, *self.robots]:
            daemon.host.link.lose(100 * (1 - math.sqrt(1 - percent / 100)))

    def command(self, number):
        self.base.call("message.send", group="robots", queue=True, body=f"{number} {time.monotonic()}")


def delays(reader, count):
    found = []
    for expected in range(count):
        number, sent = reader.next_event("message", LONGEST_WAIT_SECONDS)["body"].split()
        assert int(number) == expected, f"command {number} came in place of {expected}"
        found.append(time.monotonic() - float(sent))
    return found


def run(arguments):
    count = arguments.seconds * COMMANDS_PER_SECOND
    with ExitStack() as labs:
        fleets = {each: Fleet(labs.enter_context(Lab()), each, arguments) for each in LINK_TIMEOUTS}
        pool = labs.enter_context(ThreadPoolExecutor(len(fleets) * ROBOTS))
        readings = {}
        for link_timeout, fleet in fleets.items():
            fleet.lose(arguments.loss)
            readings[link_timeout] = [pool.submit(delays, reader, count) for reader in fleet.readers]
        for number in range(count):
            for fleet in fleets.values():
                fleet.command(number)
            time.sleep(1 / COMMANDS_PER_SECOND)
        new_links = {each: metric(f.base, "links_total") - f.links_before for each, f in fleets.items()}
        for link_timeout, futures in readings.items():
            found = [delay for future in futures for delay in future.result()]
            print(
                f"LinkTimeout={link_timeout}: median {statistics.median(found):.2f} s,"
                f" p95 {percentile(found, 95):.1f} s, longest {max(found):.1f} s,"
                f" {new_links[link_timeout]} new links",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loss", type=float, default=30, help="percent of packets, each way")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--congestion", help="one of net.ipv4.tcp_allowed_congestion_control")
    arguments = parser.parse_args()
    sandbox.enter()
    for _ in range(arguments.runs):
        run(arguments)


if __name__ == "__main__":
    main()
