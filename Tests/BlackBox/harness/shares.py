"""Steps that the tests of shares have in common."""

import os
import random
import stat

from .transfers import submit
from .trees import snapshot, write
from .values import counted


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def tree(folder):
    """All that a mirror must keep of what is in a folder."""

    def entry(path):
        if path.is_symlink():
            return os.readlink(path)
        return (path.stat().st_mtime_ns, tree(path)) if stat.S_ISDIR(path.stat().st_mode) else snapshot(path)

    return {path.name: entry(path) for path in folder.iterdir()}


def slides(folder, version, count=20, size=1000):
    """Every file changes with the version, and starts with its number."""
    for number in range(count):
        content = b"%d\n" % version + noise(size, version * count + number)
        write(folder / f"deck{number % 3}/{number}", content, time_ns=10**18 + version)
    return folder


def room_taken(folder):
    return sum(path.lstat().st_blocks * 512 for path in folder.rglob("*"))


def received_bytes(daemon):
    return counted(daemon, "link_received_bytes")


def versions(daemon):
    """Of the share `slides`, one for each publisher."""
    return [each["version"] for each in daemon.call("share.list", name="slides")["shares"]]


def mirrors(daemon, name):
    """Each mirror's version, by its machine's name."""
    shares = daemon.call("share.list", name=name)["shares"]
    return {each["name"]: each["version"] for share in shares for each in share["mirrors"]}


def publish_file(control, name, file):
    """Publishes a share of one file, as a script would."""
    status = file.stat()
    seconds, nanoseconds = divmod(status.st_mtime_ns, 10**9)
    control.call("share.begin", name=name)
    entry = {"path": file.name, "size": status.st_size, "mtime": seconds, "mtime_ns": nanoseconds}
    for index in control.call("share.add", entries=[entry])["wanted"]:
        control.result(submit(control, file, "share.put", index=index))
    return control.call("share.commit")["share"]
