// What Swift's Glibc module leaves out: some headers, and names behind _GNU_SOURCE.
// <sys/socket.h> stays out, because a second copy would hide the Glibc module's names.
#include <asm/unistd.h>
#include <linux/ioctl.h>
#include <linux/memfd.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/stat.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/statfs.h>
#include <sys/timerfd.h>

int accept4(int fd, void *address, unsigned *length, int flags);
int signalfd(int fd, const void *mask, int flags);
int memfd_create(const char *name, unsigned flags);
int pipe2(int *ends, int flags);

// pidfd_open(2), which glibc wraps only from 2.36.
static inline int open_process(int pid) {
    extern long syscall(long number, ...);
    return (int)syscall(__NR_pidfd_open, pid, 0);
}

// A file's mode and device as the kernel has them, without asking its file system (AT_STATX_DONT_SYNC).
static inline int cached_status(int fd, unsigned *mode, unsigned long long *device) {
    extern long syscall(long number, ...);
    struct statx info;
    if (syscall(__NR_statx, fd, "", 0x1000 /* AT_EMPTY_PATH */ | 0x4000, STATX_TYPE, &info) != 0) return -1;
    *mode = info.stx_mode;
    *device = (unsigned long long)info.stx_dev_major << 32 | info.stx_dev_minor;
    return 0;
}

int renameat2(int old_directory, const char *old_name, int new_directory, const char *new_name, unsigned flags);
int sync_file_range(int fd, long long offset, long long count, unsigned flags);
int syncfs(int fd);

// FICLONE, from ioctl_ficlone(2).
static inline int clone_file(int target, int source) {
    extern long syscall(long number, ...);
    return (int)syscall(__NR_ioctl, target, _IOW(0x94, 9, int), source);
}
