"""State directories that can fill up."""


def on_small_disk(lab, name, size, **settings):
    """A running daemon whose state directory is a file system of its own, of a size such as "2m"."""
    daemon = lab.daemon(name, start=False, **settings)
    daemon.state.mkdir()
    daemon.host.run("mount", "--no-mtab", "-t", "tmpfs", "-o", f"size={size},mode=700", "disk", daemon.state)
    daemon.start()
    return daemon
