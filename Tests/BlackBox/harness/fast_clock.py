"""Lets a test skip a daemon's long waits."""

import os

from .preload import compiled

# Puts both steady clocks ahead by one second for each byte of the file $SKIPPED.
_SHIM = """
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

static long skipped(void) {
    struct stat file;
    return stat(getenv("SKIPPED"), &file) == 0 ? file.st_size : 0;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && (clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME)) time->tv_sec += skipped();
    return result;
}

int timerfd_settime(int timer, int flags, const struct itimerspec *wanted, struct itimerspec *old) {
    struct itimerspec real = *wanted;
    long seconds = skipped();
    if ((flags & TFD_TIMER_ABSTIME) && real.it_value.tv_sec > seconds) real.it_value.tv_sec -= seconds;
    return syscall(SYS_timerfd_settime, timer, flags, &real, old);
}
"""


class FastClock:
    """Make it before the daemon starts."""

    def __init__(self, daemon):
        self._daemon = daemon
        self._file = daemon.host.directory / "skipped"
        self.library = compiled(_SHIM)
        self._file.touch()
        daemon.wrapper = [*daemon.wrapper, "env", f"LD_PRELOAD={self.library}", f"SKIPPED={self._file}"]

    def skip(self, seconds):
        """Returns once the daemon has woken to the new time."""
        os.truncate(self._file, self._file.stat().st_size + seconds)
        for _ in range(3):
            self._daemon.status()
