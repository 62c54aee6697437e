/* What is allocated, released and refused, and which kernel and tensor it is for. */
#include <stdatomic.h>

#include "hooks.h"

/* Every hooked function takes at most six words, which are passed on as they came. */
typedef void *Function(void *, void *, void *, void *, void *, void *);
#define PARAMETERS void *self, void *a, void *b, void *c, void *d, void *e
#define ARGUMENTS self, a, b, c, d, e

#define HOOK(handler, symbol)                                              \
  API void *symbol(PARAMETERS) {                                           \
    static Function *_Atomic original;                                     \
    if (!original) original = (Function *)FIRST_OF(#symbol);               \
    return tracing ? handler(original, ARGUMENTS) : original(ARGUMENTS);   \
  }
#define HOOK_BFC(handler, rest) \
  HOOK(handler, _ZN10tensorflow12BFCAllocator##rest) HOOK(handler, _ZN3tsl12BFCAllocator##rest)

static _Thread_local struct Asker {
  void *kernel, *context;
  const char *name;
  const void *shape;
  uint8_t dtype;
  bool optional, recorded, lacks_shape;
  int64_t region_bytes; /* what the current attempt has taken from the driver, less what it returned */
} asker;

/* XLA's autotuner marks its operands as optional, but not all that it then tries on them. So while
   a thread holds optional raw bytes, its further requests for raw bytes are optional too. */
static struct { void *operand; const struct Asker *owner; } trial;

static bool is_optional(void *chunk) {
  if (asker.shape) return asker.optional;
  if (asker.optional && !trial.operand) trial.operand = chunk, trial.owner = &asker;
  return asker.optional || (trial.operand && trial.owner == &asker);
}

/* Call with the lock. */
static void record_request(void *allocator, void *chunk, size_t bytes) {
  asker.recorded = true;
  bool on_device = is_device_allocator(allocator);
  if (!bytes || (chunk && !on_device)) return;
  Event event = {.kind = chunk ? ALLOCATION : on_device ? REFUSAL : HOST_REFUSAL,
                 .optional = on_device ? is_optional(chunk) : asker.optional,
                 .rank = NO_SHAPE,
                 .address = (uintptr_t)chunk,
                 .requested = bytes,
                 .allocated = chunk ? allocated_size(allocator, chunk) : 0};
  if (asker.shape) event.dtype = asker.dtype, describe_shape(asker.shape, &event);
  asker.lacks_shape |= !asker.shape && (asker.kernel || asker.name);
  if (asker.kernel) {
    char name[LONGEST_NAME];
    name_kernel(asker.kernel, asker.context, name);
    event.op = intern(name);
  } else if (asker.name) {
    event.op = intern(asker.name);
  }
  record(event);
  /* Raw bytes may be an autotuner's, which can do without them even if it does not say so. */
  if (event.kind == REFUSAL && !event.optional && asker.shape) stop_waiting();
}

/* AllocateRawInternal is one attempt, which never waits. Holding the lock across it, and across
   each release, gives the trace the allocator's own order, and so its very peak. */
static void *attempt(Function *original, PARAMETERS) {
  lock_trace();
  asker.region_bytes = 0;
  void *chunk = original(ARGUMENTS);
  if (asker.region_bytes && is_device_allocator(self)) record_pool_growth(asker.region_bytes);
  if (chunk) record_request(self, chunk, (size_t)b);
  unlock_trace();
  return chunk;
}
HOOK_BFC(attempt, 19AllocateRawInternalEmmb)
HOOK_BFC(attempt, 19AllocateRawInternalEmmby)
HOOK_BFC(attempt, 19AllocateRawInternalEmmbm)
HOOK_BFC(attempt, 19AllocateRawInternalEmmbmNS_13AllocationEndE)

/* SubAllocator::VisitAlloc and VisitFree see each region that the pool takes or returns. */
static void *add_region(Function *original, PARAMETERS) {
  if (a) asker.region_bytes += (int64_t)c;
  return original(ARGUMENTS);
}
HOOK(add_region, _ZN10tensorflow12SubAllocator10VisitAllocEPvim)
HOOK(add_region, _ZN3tsl12SubAllocator10VisitAllocEPvim)

static void *remove_region(Function *original, PARAMETERS) {
  asker.region_bytes -= (int64_t)c;
  return original(ARGUMENTS);
}
HOOK(remove_region, _ZN10tensorflow12SubAllocator9VisitFreeEPvim)
HOOK(remove_region, _ZN3tsl12SubAllocator9VisitFreeEPvim)

static void *request(Function *original, PARAMETERS) {
  asker.recorded = false;
  void *chunk = original(ARGUMENTS);
  if (!asker.recorded) { /* It was refused; or this build's attempts have a name that we lack. */
    lock_trace();
    record_request(self, chunk, (size_t)b);
    unlock_trace();
  }
  return chunk;
}
HOOK_BFC(request, 11AllocateRawEmm)

static void *request_with_attributes(Function *original, PARAMETERS) {
  asker.optional = *(bool *)c != flag_means_retry;
  void *chunk = request(original, ARGUMENTS);
  asker.optional = false;
  return chunk;
}
HOOK_BFC(request_with_attributes, 11AllocateRawEmmRKNS_20AllocationAttributesE)

static void *release(Function *original, PARAMETERS) {
  lock_trace();
  original(ARGUMENTS);
  if (a == trial.operand) trial.operand = NULL;
  if (a && is_device_allocator(self)) record((Event){.kind = RELEASE, .address = (uintptr_t)a});
  unlock_trace();
  return NULL;
}
HOOK_BFC(release, 13DeallocateRawEPv)

static void *make_tensor(Function *original, PARAMETERS) {
  asker.dtype = (uintptr_t)b, asker.shape = c;
  original(ARGUMENTS);
  return asker.shape = NULL, NULL;
}
#define HOOK_TENSOR(rest) HOOK(make_tensor, _ZN10tensorflow6TensorC1##rest)
HOOK_TENSOR(EPNS_9AllocatorENS_8DataTypeERKNS_11TensorShapeE)
HOOK_TENSOR(EPNS_9AllocatorENS_8DataTypeERKNS_11TensorShapeERKNS_20AllocationAttributesE)
HOOK_TENSOR(EPN3tsl9AllocatorENS_8DataTypeERKNS_11TensorShapeE)
HOOK_TENSOR(EPN3tsl9AllocatorENS_8DataTypeERKNS_11TensorShapeERKNS1_20AllocationAttributesE)

/* Generated kernels and XLA allocate bytes, and only then make a tensor of them. */
static void *wrap_buffer(Function *original, PARAMETERS) {
  enum { DATA_WORD = 2 }; /* A TensorBuffer's data follows its methods and its reference count. */
  if (asker.lacks_shape && c) {
    Event event = {.kind = SHAPE, .dtype = (uintptr_t)a, .rank = NO_SHAPE, .address = ((uint64_t *)c)[DATA_WORD]};
    describe_shape(b, &event);
    lock_trace();
    record(event);
    unlock_trace();
  }
  return original(ARGUMENTS);
}
HOOK(wrap_buffer, _ZN10tensorflow6TensorC1ENS_8DataTypeERKNS_11TensorShapeEPNS_12TensorBufferE)

static void *compute(Function *original, PARAMETERS) {
  struct Asker outer = asker;
  asker.kernel = a, asker.context = b;
  original(ARGUMENTS);
  return asker = outer, NULL;
}
HOOK(compute, _ZN10tensorflow13BaseGPUDevice7ComputeEPNS_8OpKernelEPNS_15OpKernelContextE)

/* An asynchronous kernel may be deleted as soon as it calls `done`, so its name is taken now. */
static void *compute_async(Function *original, PARAMETERS) {
  char name[LONGEST_NAME];
  name_kernel(a, b, name);
  struct Asker outer = asker;
  asker.kernel = NULL, asker.name = name;
  original(ARGUMENTS);
  return asker = outer, NULL;
}
#define HOOK_ASYNC(function) \
  HOOK(compute_async, _ZN10tensorflow13BaseGPUDevice12ComputeAsyncEPNS_13AsyncOpKernelEPNS_15OpKernelContextE##function)
HOOK_ASYNC(St8functionIFvvEE)
HOOK_ASYNC(NSt3__18functionIFvvEEE)
