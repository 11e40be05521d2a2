// A preloaded library that logs a process's calls on files under $FAULT_ROOT, and spoils one of them.
//
// Calls count only while the file $FAULT_LOG exists. Call number $FAULT_NUMBER of $FAULT_FUNCTION, counted
// over all threads, fails with the errno $FAULT_ERROR. If that is 0, the process is killed before the call.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// Writes the path of `name` in the folder `descriptor`, or of the descriptor itself if there is no name.
static void locate(char *path, size_t size, int descriptor, const char *name) {
    long length = 0;
    if (!name || name[0] != '/') {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        length = syscall(SYS_readlinkat, AT_FDCWD, link, path, size / 2);
        if (length < 0) length = 0;
    }
    snprintf(path + length, size - length, "%s%s", length && name ? "/" : "", name ? name : "");
}

// Returns the errno that this call is to fail with, or 0.
static int fault(const char *function, int *count, int descriptor, const char *name) {
    char path[PATH_MAX];
    const char *root = getenv("FAULT_ROOT");
    locate(path, sizeof path, descriptor, name);
    if (!starts_with(path, root)) return 0;
    int log = syscall(SYS_openat, AT_FDCWD, getenv("FAULT_LOG"), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (log < 0) return 0;

    int number = __atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
    int is_chosen = strcmp(function, getenv("FAULT_FUNCTION")) == 0 && number == atoi(getenv("FAULT_NUMBER"));
    dprintf(log, "%s %s %d .%s\n", is_chosen ? "spoiled" : "made", function, number, path + strlen(root));
    syscall(SYS_close, log);
    if (!is_chosen) return 0;

    int error = atoi(getenv("FAULT_ERROR"));
    if (error == 0) kill(getpid(), SIGKILL);
    return error;
}

// Every function here takes at most six integers or pointers, which Linux passes in the same registers
// whatever their types. So one signature forwards them all.
typedef long function_t(long, long, long, long, long, long);

#define WRAP(function, descriptor, name, failure)                                                    \
    long wrapped_##function(long a, long b, long c, long d, long e, long f) __asm__(#function);      \
    long wrapped_##function(long a, long b, long c, long d, long e, long f) {                        \
        static int count;                                                                            \
        static function_t *real;                                                                     \
        int saved = errno;                                                                           \
        if (!real) real = (function_t *)dlsym(RTLD_NEXT, #function);                                 \
        int error = fault(#function, &count, descriptor, (const char *)(name));                      \
        errno = saved;                                                                               \
        if (!error) return real(a, b, c, d, e, f);                                                   \
        long result = (failure);                                                                     \
        errno = error;                                                                               \
        return result;                                                                               \
    }

#define BY_PATH(function) WRAP(function, AT_FDCWD, a, -1)
#define BY_DESCRIPTOR(function) WRAP(function, a, NULL, -1)
#define IN_FOLDER(function) WRAP(function, a, b, -1)

BY_PATH(access)
BY_PATH(chmod)
BY_PATH(getxattr)
BY_PATH(link)
BY_PATH(lstat)
BY_PATH(lstat64)
BY_PATH(mkdir)
BY_PATH(open)
BY_PATH(open64)
BY_PATH(readlink)
BY_PATH(rename)
BY_PATH(rmdir)
BY_PATH(stat)
BY_PATH(stat64)
BY_PATH(statfs)
BY_PATH(statvfs)
BY_PATH(unlink)

BY_DESCRIPTOR(copy_file_range)
BY_DESCRIPTOR(fallocate)
BY_DESCRIPTOR(fchmod)
BY_DESCRIPTOR(fchown)
BY_DESCRIPTOR(fcntl)
BY_DESCRIPTOR(fcntl64)
BY_DESCRIPTOR(fdatasync)
BY_DESCRIPTOR(flock)
BY_DESCRIPTOR(fstat)
BY_DESCRIPTOR(fstat64)
BY_DESCRIPTOR(fstatfs)
BY_DESCRIPTOR(fstatvfs)
BY_DESCRIPTOR(fsync)
BY_DESCRIPTOR(ftruncate)
BY_DESCRIPTOR(ftruncate64)
BY_DESCRIPTOR(futimens)
BY_DESCRIPTOR(lseek)
BY_DESCRIPTOR(pread)
BY_DESCRIPTOR(pread64)
BY_DESCRIPTOR(pwrite)
BY_DESCRIPTOR(pwrite64)
BY_DESCRIPTOR(read)
BY_DESCRIPTOR(sync_file_range)
BY_DESCRIPTOR(syncfs)
BY_DESCRIPTOR(write)

IN_FOLDER(faccessat)
IN_FOLDER(fchmodat)
IN_FOLDER(fstatat)
IN_FOLDER(linkat)
IN_FOLDER(mkdirat)
IN_FOLDER(openat)
IN_FOLDER(readlinkat)
IN_FOLDER(renameat)
IN_FOLDER(renameat2)
IN_FOLDER(statx)
IN_FOLDER(unlinkat)
IN_FOLDER(utimensat)

WRAP(sendfile, b, NULL, -1)
WRAP(mmap, e, NULL, -1)
WRAP(mmap64, e, NULL, -1)
// Linux frees the descriptor even when close fails.
WRAP(close, a, NULL, (real(a, b, c, d, e, f), -1))
// libc makes the system calls of these itself, out of a preloaded library's reach.
WRAP(opendir, AT_FDCWD, a, 0)
WRAP(fdopendir, a, NULL, 0)
WRAP(readdir, dirfd((DIR *)a), NULL, 0)
WRAP(realpath, AT_FDCWD, a, 0)
