"""logind, played by python-dbusmock on a host's own bus."""

import re

from .bus import start_system_bus
from .waiting import wait_until

_MANAGER = "org.freedesktop.login1.Manager"
_MOCK = "org.freedesktop.DBus.Mock"


class Logind:
    def __init__(self, host):
        self.host = host
        self.bus = start_system_bus(host)
        host.spawn("/usr/bin/python3", "-m", "dbusmock", "--system", "--template", "logind")
        wait_until(lambda: self._call(f"{_MANAGER}.CanSuspend", status=None).status == 0, "logind answers")
        # dbus-send cannot write the arguments of EmitSignal itself.
        code = f"self.EmitSignal('{_MANAGER}', 'PrepareForSleep', 'b', args)"
        self._call(f"{_MOCK}.AddMethod", *(f"string:{each}" for each in [_MOCK, "Announce", "b", "", code]))

    def inhibitors(self):
        """What and mode, for each inhibitor whose descriptor is still open."""
        texts = re.findall(r'string "(.*)"', self._call(f"{_MANAGER}.ListInhibitors").out)
        return list(zip(texts[0::4], texts[3::4], strict=True))

    def prepare_for_sleep(self, sleeping):
        self._call(f"{_MOCK}.Announce", f"boolean:{str(sleeping).lower()}")

    def _call(self, method, *arguments, status=0):
        send = ["dbus-send", "--system", "--print-reply", "--dest=org.freedesktop.login1"]
        return self.host.run(*send, "/org/freedesktop/login1", method, *arguments, status=status)
