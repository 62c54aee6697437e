/* Append each path that is opened for reading to the file that REPRO_OPENED_FILES names. A bisection
   reuses a measurement only while these are unchanged. Each path is absolute, and ends with a NUL. */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hooks.h"

static void append_path(const char *log, int directory, const char *path) {
  char absolute[2 * PATH_MAX], link[32] = "/proc/self/cwd";
  ssize_t length = 0;
  if (*path != '/') {
    if (directory != AT_FDCWD) snprintf(link, sizeof link, "/proc/self/fd/%d", directory);
    if ((length = readlink(link, absolute, PATH_MAX - 1)) < 0) return;
    absolute[length++] = '/';
  }
  length += snprintf(absolute + length, PATH_MAX, "%.*s", PATH_MAX - 1, path);
  int file = syscall(SYS_openat, AT_FDCWD, log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file >= 0) write(file, absolute, length + 1), close(file);
}

static void record_path(int directory, const char *path, bool is_read) {
  static const char *_Atomic log; /* The probe sets the variable once the script is about to start. */
  if (!log) log = getenv("REPRO_OPENED_FILES");
  int saved_errno = errno;
  if (log && path && is_read) append_path(log, directory, path);
  errno = saved_errno;
}

#define CALL_ORIGINAL(name, ...)                          \
  static __typeof__(name) *_Atomic original;              \
  if (!original) original = dlsym(RTLD_NEXT, #name);      \
  return original(__VA_ARGS__)

#define READ_MODE(flags)                                                           \
  va_list rest;                                                                    \
  va_start(rest, flags);                                                           \
  bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;             \
  mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;                               \
  va_end(rest)

#define HOOK_OPEN(open, openat, fortified_open, fopen)                 \
  API int open(const char *path, int flags, ...) {                     \
    READ_MODE(flags);                                                  \
    record_path(AT_FDCWD, path, !(flags & O_WRONLY));                  \
    CALL_ORIGINAL(open, path, flags, mode);                            \
  }                                                                    \
  API int openat(int directory, const char *path, int flags, ...) {    \
    READ_MODE(flags);                                                  \
    record_path(directory, path, !(flags & O_WRONLY));                 \
    CALL_ORIGINAL(openat, directory, path, flags, mode);               \
  }                                                                    \
  API int fortified_open(const char *path, int flags) {                \
    record_path(AT_FDCWD, path, !(flags & O_WRONLY));                  \
    CALL_ORIGINAL(fortified_open, path, flags);                        \
  }                                                                    \
  API FILE *fopen(const char *path, const char *mode) {                \
    record_path(AT_FDCWD, path, *mode == 'r');                         \
    CALL_ORIGINAL(fopen, path, mode);                                  \
  }
HOOK_OPEN(open, openat, __open_2, fopen)
HOOK_OPEN(open64, openat64, __open64_2, fopen64)

API DIR *opendir(const char *path) {
  record_path(AT_FDCWD, path, true);
  CALL_ORIGINAL(opendir, path);
}
