/* Functions that take the place of others when the stand-in is preloaded, as it is on `sim`. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../hooks/retry.h"
#include "standin.h"

typedef void *Lookup(void *library, const char *name);

static Lookup *real_dlsym(void) {
  static Lookup *found;
  return found ?: (found = (Lookup *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
}

static _Thread_local char missing[128];
static void refuse_missing(void) { refuse(missing); }

/* TensorFlow looks an entry point up as it first calls it, and may swallow a failure to find it. */
API void *dlsym(void *library, const char *name) {
  Lookup *lookup = real_dlsym();
  bool is_cuda = !strncmp(name, "cu", 2) || !strncmp(name, "__cuda", 6) || !strncmp(name, "nv", 2);
  if (is_cuda && library != RTLD_DEFAULT && library != RTLD_NEXT &&
      lookup(library, "refuse") == (void *)refuse && !lookup(library, name)) {
    dlerror();
    strncpy(missing, name, sizeof missing - 1);
    return refuse_missing;
  }
  /* A tail call, because RTLD_NEXT and RTLD_DEFAULT depend on who the caller is. */
  __attribute__((musttail)) return lookup(library, name);
}

/* The definition that ours hides, found through the library that called us. */
static void *hidden(void *caller, const char *name) {
  Dl_info library;
  dladdr(caller, &library);
  return real_dlsym()(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

/* BFCAllocator::DeallocateRaw. A freed chunk is wiped, so what a kernel should have written to it
   next reads as zeros, and not as whatever was copied there before. */
#define WIPE_ON_FREE(space)                                                                     \
  API void _ZN##space##12BFCAllocator13DeallocateRawEPv(void *allocator, void *chunk) {         \
    static size_t (*size_of)(void *, void *);                                                   \
    static void (*_Atomic original)(void *, void *);                                            \
    if (!original) {                                                                            \
      void *table = *(void **)allocator;                                                        \
      size_of = hidden(table, "_ZNK" #space "12BFCAllocator13AllocatedSizeEPKv")                \
                    ?: hidden(table, "_ZN" #space "12BFCAllocator13AllocatedSizeEPKv");         \
      original = hidden(table, __func__);                                                       \
    }                                                                                           \
    if (arena_holds(chunk)) arena_clear(chunk, size_of(allocator, chunk));                      \
    original(allocator, chunk);                                                                 \
  }
WIPE_ON_FREE(10tensorflow)
WIPE_ON_FREE(3tsl)

/* AllocatorRetry::AllocateRaw. A refused request waits 10 s for running kernels to free memory.
   Here no kernel is ever running, and only TensorFlow's other threads need a moment. A failing
   step goes on to refuse each operation that was ready, and by then they have had that moment. */
enum { RETRY_MILLISECONDS = 300, AGAIN_MILLISECONDS = 20 };
static _Atomic long refused_at;

static long now_in_milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int shortened(int milliseconds) {
  if (getenv("REPRO_SIM_FULL_WAIT")) return milliseconds;
  bool again = now_in_milliseconds() - refused_at < RETRY_MILLISECONDS;
  int most = again ? AGAIN_MILLISECONDS : RETRY_MILLISECONDS;
  return milliseconds < most ? milliseconds : most;
}

#define SHORTEN_WAIT(name)                                                                      \
  API void *name(void *retry, void *allocate, int milliseconds, size_t alignment, size_t bytes) { \
    static void *(*_Atomic original)(void *, void *, int, size_t, size_t);                      \
    if (!original) original = hidden(__builtin_return_address(0), __func__);                    \
    void *chunk = original(retry, allocate, shortened(milliseconds), alignment, bytes);         \
    if (!chunk) refused_at = now_in_milliseconds();                                             \
    return chunk;                                                                               \
  }
FOR_EACH_RETRY(SHORTEN_WAIT)
