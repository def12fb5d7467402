// Loaded into the command by LD_PRELOAD, to make its renames and syncs go wrong at a chosen moment.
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
