"""What a running process has used."""

import ctypes
import os
import time


def cpu_seconds(process):
    """Of all its threads."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def open_descriptors(process):
    return {int(name) for name in os.listdir(f"/proc/{process.pid}/fd")}
