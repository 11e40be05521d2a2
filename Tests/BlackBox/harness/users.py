"""Acting as other local users, which needs real root."""

import os
from contextlib import contextmanager


@contextmanager
def as_user(user):
    """A Unix socket keeps the credentials with which it connected."""
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)


def control_of(user, daemon):
    daemon.socket.chmod(0o666)
    with as_user(user):
        return daemon.control()
