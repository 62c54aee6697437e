/* TensorFlow waits 10 s before it refuses a request, in case a running kernel frees memory. Once a
   tensor has been refused its step must fail, yet each op that was ready goes on to wait as long. */
#include <stdatomic.h>
#include <stdlib.h>

#include "hooks.h"
#include "retry.h"

static atomic_bool failing;

void stop_waiting(void) { failing = !getenv("REPRO_KEEP_WAITING"); }

/* The probe calls this as the error reaches Python, which may catch it and go on. */
API void resume_waiting(void) { failing = false; }

/* AllocatorRetry::AllocateRaw. A tail call, since the stand-in's own hook goes by its caller. */
typedef void *Retry(void *retry, void *allocate, int milliseconds, size_t alignment, size_t bytes);
#define HOOK_WAIT(symbol)                                                                           \
  API void *symbol(void *retry, void *allocate, int milliseconds, size_t alignment, size_t bytes) { \
    static Retry *_Atomic original;                                                                 \
    if (!original) original = (Retry *)FIRST_OF(#symbol);                                           \
    if (failing) milliseconds = 0;                                                                  \
    __attribute__((musttail)) return original(retry, allocate, milliseconds, alignment, bytes);     \
  }
FOR_EACH_RETRY(HOOK_WAIT)
