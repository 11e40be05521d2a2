// What Swift's Glibc module leaves out: some headers, and names behind _GNU_SOURCE.
// <sys/socket.h> stays out, because a second copy would hide the Glibc module's names.
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

int accept4(int fd, void *address, unsigned *length, int flags);
int signalfd(int fd, const void *mask, int flags);
