"""A host's own system bus."""

_SETTINGS = """<busconfig>
  <listen>unix:path=/run/dbus/system_bus_socket</listen>
  <policy context="default">
    <allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
  </policy>
</busconfig>"""


def start_system_bus(host):
    """Runs until the host is taken down, or the returned process is killed."""
    (host.directory / "bus.conf").write_text(_SETTINGS)
    host.path("/run/dbus").mkdir(exist_ok=True)
    bus = host.spawn("dbus-daemon", "--nofork", "--print-address", "--config-file=bus.conf")
    bus.wait_for_output("unix:path=")
    return bus
