// Loaded into the command by LD_PRELOAD, to make its renames, writes and syncs go wrong at a chosen moment.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// With SIGNAL and AFTER_RENAMES, the process gets that signal after so many renames.
int rename(const char *from, const char *to) {
    static int renames;
    int (*real)(const char *, const char *) = dlsym(RTLD_NEXT, "rename");
    int outcome = real(from, to);
    const char *after = getenv("AFTER_RENAMES");
    if (after && ++renames == atoi(after)) {
        raise(atoi(getenv("SIGNAL")));
    }
    return outcome;
}

// With FOLDER_SYNC=fails no folder can be synced. With FOLDER_SYNC=logs each one's inode goes to standard error.
int fsync(int file) {
    int (*real)(int) = dlsym(RTLD_NEXT, "fsync");
    const char *mode = getenv("FOLDER_SYNC");
    struct stat facts;
    if (mode && fstat(file, &facts) == 0 && S_ISDIR(facts.st_mode)) {
        if (mode[0] == 'f') {
            errno = EINVAL;
            return -1;
        }
        fprintf(stderr, "synced %llu\n", (unsigned long long)facts.st_ino);
    }
    return real(file);
}

// With KILL_AFTER_SYNCS, the process is killed after so many syncs of a file's data.
int fdatasync(int file) {
    static int syncs;
    int (*real)(int) = dlsym(RTLD_NEXT, "fdatasync");
    int outcome = real(file);
    const char *after = getenv("KILL_AFTER_SYNCS");
    if (after && ++syncs == atoi(after)) {
        raise(SIGKILL);
    }
    return outcome;
}

// With DISK_IS_FULL, only the start of a file can be written in place.
ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
    ssize_t (*real)(int, const void *, size_t, off64_t) = dlsym(RTLD_NEXT, "pwrite64");
    if (getenv("DISK_IS_FULL") && offset > 0) {
        errno = ENOSPC;
        return -1;
    }
    return real(file, bytes, count, offset);
}
