/* Named semaphores and shared memory. Where /dev/shm is shut to the script, they lie in the folder
   that REPRO_SHARED_MEMORY names, so that Python's multiprocessing still works. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hooks.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define PATH_OF(kind, name) path_of((char[PATH_MAX]){}, kind, name)

static const char *own_folder(void) { return getenv("REPRO_SHARED_MEMORY"); }

static char *path_of(char *path, const char *kind, const char *name) {
  return snprintf(path, PATH_MAX, "%s/%s%s", own_folder() ?: "/dev/shm", kind, name + (*name == '/')), path;
}

API int shm_open(const char *name, int flags, mode_t mode) {
  return open(PATH_OF("", name), flags | O_NOFOLLOW | O_CLOEXEC, mode);
}
API int shm_unlink(const char *name) { return unlink(PATH_OF("", name)); }

API sem_t *sem_open(const char *name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  unsigned value = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
  va_end(rest);
  if (!own_folder()) return REAL(sem_open)(name, flags, mode, value);

  int file = open(PATH_OF("sem.", name), flags | O_RDWR, mode);
  if (file < 0) return SEM_FAILED;
  bool is_new = !lseek(file, 0, SEEK_END);
  sem_t *semaphore = ftruncate(file, sizeof *semaphore)
                         ? MAP_FAILED
                         : mmap(NULL, sizeof *semaphore, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return semaphore == MAP_FAILED || (is_new && sem_init(semaphore, true, value)) ? SEM_FAILED : semaphore;
}

API int sem_close(sem_t *semaphore) {
  return own_folder() ? munmap(semaphore, sizeof *semaphore) : REAL(sem_close)(semaphore);
}

API int sem_unlink(const char *name) { return unlink(PATH_OF("sem.", name)); }
