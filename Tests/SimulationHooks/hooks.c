// These functions take the place of the C library's, for SQLite too, because the executable defines them.
#define _GNU_SOURCE
#define OPENSSL_SUPPRESS_DEPRECATED
#include "hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

static int (*decide_call)(DiskCall);
static long (*disk_free_bytes)(void);

void hook_disk(int (*decide)(DiskCall), long (*free_bytes)(void)) {
    decide_call = decide;
    disk_free_bytes = free_bytes;
}

static bool fails(DiskCall call) {
    int code = decide_call ? decide_call(call) : 0;
    if (code) errno = code;
    return code;
}

#define ADD(...) (fails(DiskCallAdd) ? -1 : syscall(__VA_ARGS__))
#define CHANGE(...) (fails(DiskCallChange) ? -1 : syscall(__VA_ARGS__))

ssize_t write(int fd, const void *bytes, size_t count) {
    return fd <= STDERR_FILENO ? syscall(SYS_write, fd, bytes, count) : ADD(SYS_write, fd, bytes, count);
}

/// Writing over what a file already has takes no room.
ssize_t pwrite(int fd, const void *bytes, size_t count, off_t offset) {
    struct stat status;
    bool grows = fstat(fd, &status) != 0 || offset + (off_t)count > status.st_size;
    return fails(grows ? DiskCallAdd : DiskCallChange) ? -1 : syscall(SYS_pwrite64, fd, bytes, count, offset);
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) { return pwrite(fd, bytes, count, offset); }
int mkdirat(int at, const char *path, mode_t mode) { return ADD(SYS_mkdirat, at, path, mode); }
int mkdir(const char *path, mode_t mode) { return mkdirat(AT_FDCWD, path, mode); }
int posix_fallocate(int fd, off_t offset, off_t count) { return ADD(SYS_fallocate, fd, 0, offset, count) ? errno : 0; }

int ftruncate(int fd, off_t size) { return CHANGE(SYS_ftruncate, fd, size); }
int ftruncate64(int fd, off64_t size) { return ftruncate(fd, size); }
int unlinkat(int at, const char *path, int flags) { return CHANGE(SYS_unlinkat, at, path, flags); }
int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }

int renameat2(int from_at, const char *from, int to_at, const char *to, unsigned flags) {
    return CHANGE(SYS_renameat2, from_at, from, to_at, to, flags);
}

int renameat(int from_at, const char *from, int to_at, const char *to) { return renameat2(from_at, from, to_at, to, 0); }
int rename(const char *from, const char *to) { return renameat(AT_FDCWD, from, AT_FDCWD, to); }

// Nothing outlives the simulation, so a sync need only succeed or fail.
int fsync(int fd) { return fails(DiskCallChange) ? -1 : 0; }
int fdatasync(int fd) { return fsync(fd); }
int syncfs(int fd) { return fsync(fd); }

int fstatvfs(int fd, struct statvfs *info) {
    memset(info, 0, sizeof *info);
    info->f_bsize = info->f_frsize = 4096;
    info->f_blocks = 1 << 20;
    info->f_bfree = info->f_bavail = disk_free_bytes ? disk_free_bytes() / 4096 : info->f_blocks;
    info->f_namemax = 255;
    return 0;
}

int statvfs(const char *path, struct statvfs *info) { return fstatvfs(-1, info); }

static int seeded_bytes(unsigned char *bytes, int count) {
    for (int index = 0; index < count; index++) bytes[index] = (unsigned char)(mrand48() >> 16);
    return 1;
}

static int is_seeded(void) { return 1; }

bool seed_openssl(unsigned long seed) {
    static const RAND_METHOD method = {.bytes = seeded_bytes, .pseudorand = seeded_bytes, .status = is_seeded};
    srand48((long)seed);
    return RAND_set_rand_method(&method) == 1;
}

int fork_process(void) { return fork(); }
