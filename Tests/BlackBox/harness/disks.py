"""State directories that can fill up."""

from .messaging import KIB


def on_small_disk(lab, name, size, **settings):
    """A running daemon whose state directory is a file system of its own, of a size such as "2m"."""
    daemon = lab.daemon(name, start=False, **settings)
    daemon.state.mkdir()
    daemon.host.run("mount", "--no-mtab", "-t", "tmpfs", "-o", f"size={size},mode=700", "disk", daemon.state)
    daemon.start()
    return daemon


def fill_inbox(sender, recipient, size):
    """Returns how many messages were acknowledged."""
    control, count, batch = sender.control(), 0, max(1, min(500, 512 * KIB // size))
    while True:
        for _ in range(batch):
            control.submit("message.send", to=recipient.id, body="x" * size)
        errors = [control.next_reply().get("error") for _ in range(batch)]
        count += errors.count(None)
        if any(errors):
            assert {error["data"]["name"] for error in errors if error} == {"no_space"}
            return count


def fill_disk(host, folder):
    for name, size in [("filler", "1M"), ("more filler", "1k")]:
        host.run("dd", "if=/dev/zero", f"of={folder}/{name}", f"bs={size}", status=1)
