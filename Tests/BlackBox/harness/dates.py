"""A preloaded library shifts the date that one daemon reads."""

import time
from datetime import UTC, datetime

from .preload import compiled

# Adds the number that the link $SHIFT points to.
SHIM = """
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    char text[32] = {0};
    int result = syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        && readlink(getenv("SHIFT"), text, sizeof text - 1) > 0)
        now->tv_sec += atoll(text);
    return result;
}

int gettimeofday(struct timeval *out, void *zone) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *out = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    return 0;
}

time_t time(time_t *out) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return out ? *out = now.tv_sec : now.tv_sec;
}
"""


def set_year(daemon, year):
    link = daemon.host.directory / "new shift"
    link.symlink_to(str(int(datetime(year, 1, 1, 0, 1, tzinfo=UTC).timestamp() - time.time())))
    link.replace(daemon.host.directory / "shift")


def daemon_in(year, lab, name, start=True, **settings):
    daemon = lab.daemon(name, start=False, **settings)
    daemon.wrapper = ["env", f"LD_PRELOAD={compiled(SHIM)}", f"SHIFT={daemon.host.directory}/shift"]
    set_year(daemon, year)
    if start:
        daemon.start()
    return daemon
