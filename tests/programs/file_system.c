// Stands in for a network's file system, through LD_PRELOAD. These variables choose how it behaves:
//
//   STAND_IN_LOCKS   `missing`: flock fails. `local`: it always succeeds, as between nodes that do not share locks.
//   STAND_IN_FILES   the end of the paths that the following apply to.
//   STAND_IN_FAULT   `fsync`, `close` or `rename`: that call reports a quota. `lose`: close silently drops the data.
//                    `kill`: the process is killed in place of a rename. `stall`: fsync never returns.
//                    `tear`: it is killed in place of a pwrite.
//   STAND_IN_SPARED  how many such calls go well first.
//   STAND_IN_LOG     a file that gets a line `PID CALL NUMBER NUMBER PATH` for each `read` (with its bytes), `write` (with
//                    its offset and bytes), `stall` and MPI's `send` (with its receiver).
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

int flock(int, int);

static int is_set_to(const char *variable, const char *value) {
    return getenv(variable) && !strcmp(getenv(variable), value);
}

static int is_chosen(const char *path) {
    const char *end = getenv("STAND_IN_FILES");
    return end && strlen(path) >= strlen(end) && !strcmp(path + strlen(path) - strlen(end), end);
}

static const char *path_of(int descriptor) {
    static __thread char path[4096];
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, sizeof path - 1);
    path[length > 0 ? length : 0] = 0;
    return path;
}

// The path of a descriptor that is open for writing, or else nothing.
static const char *written_path(int descriptor) {
    return (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY ? path_of(descriptor) : "";
}

static int strikes(const char *fault, const char *path) {
    static int calls;
    const char *spared = getenv("STAND_IN_SPARED");
    return is_set_to("STAND_IN_FAULT", fault) && is_chosen(path) && calls++ >= (spared ? atoi(spared) : 0);
}

static int fail(int cause) {
    errno = cause;
    return -1;
}

static void log_call(const char *call, long first, long second, const char *path) {
    if (!getenv("STAND_IN_LOG")) return;
    int log = open(getenv("STAND_IN_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0600);
    dprintf(log, "%d %s %ld %ld %s\n", getpid(), call, first, second, path);
    REAL(close)(log);
}

int flock(int descriptor, int operation) {
    if (is_set_to("STAND_IN_LOCKS", "missing")) return fail(ENOSYS);
    return is_set_to("STAND_IN_LOCKS", "local") ? 0 : REAL(flock)(descriptor, operation);
}

int fsync(int descriptor) {
    if (strikes("stall", written_path(descriptor))) {
        log_call("stall", 0, 0, "");
        for (;;) pause();
    }
    return strikes("fsync", written_path(descriptor)) ? fail(EDQUOT) : 0;
}

int fdatasync(int descriptor) {
    return fsync(descriptor);
}

int close(int descriptor) {
    if (strikes("lose", written_path(descriptor)) && ftruncate(descriptor, 1)) abort();
    int is_over_quota = strikes("close", written_path(descriptor));
    int outcome = REAL(close)(descriptor);
    return is_over_quota ? fail(EDQUOT) : outcome;
}

int rename(const char *from, const char *to) {
    if (strikes("kill", to)) raise(SIGKILL);
    return strikes("rename", to) ? fail(EDQUOT) : REAL(rename)(from, to);
}

ssize_t read(int descriptor, void *bytes, size_t count) {
    ssize_t length = REAL(read)(descriptor, bytes, count);
    if (length > 0 && is_chosen(path_of(descriptor))) log_call("read", length, 0, path_of(descriptor));
    return length;
}

ssize_t write(int descriptor, const void *bytes, size_t count) {
    if (is_chosen(path_of(descriptor))) log_call("write", lseek(descriptor, 0, SEEK_CUR), count, path_of(descriptor));
    return REAL(write)(descriptor, bytes, count);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t offset) {
    if (strikes("tear", path_of(descriptor))) raise(SIGKILL);
    if (is_chosen(path_of(descriptor))) log_call("write", offset, count, path_of(descriptor));
    return REAL(pwrite64)(descriptor, bytes, count, offset);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t offset) {
    return pwrite64(descriptor, bytes, count, offset);
}

// A handle is a pointer in one MPI and an integer in another, and a `long` passes either on.
#define LOGGED(send) \
    int send(void *bytes, int count, long type, int rank, int tag, long ranks, void *request) { \
        log_call("send", rank, 0, ""); \
        return REAL(send)(bytes, count, type, rank, tag, ranks, request); \
    }
LOGGED(MPI_Isend)
LOGGED(MPI_Issend)
