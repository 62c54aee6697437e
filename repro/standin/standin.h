/* What the parts of the stand-in share. Every entry point returns 0 for success. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API __attribute__((visibility("default")))

/* A call with no outputs and no effect on memory: launches, waits and settings. */
#define ACCEPT(name) \
  API int name(void) { return 0; }
/* A call whose only output is an opaque handle, in its first argument. */
#define HANDLE(name) \
  API int name(void **handle) { return *handle = new_handle(), 0; }
/* A call whose only output is a fixed value, in its first argument. */
#define ANSWER(name, type, value) \
  API int name(type *answer) { return *answer = (value), 0; }
/* Another name for an entry point in the same file. */
#define ALIAS(name, target) API __typeof__(target) name __attribute__((alias(#target)));

enum { MAX_CARDS = 16, MIB = 1 << 20 };

static inline size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

typedef struct {
  char name[64];
  char uuid[48];
  size_t total_bytes, context_bytes;
  int major, minor, multiprocessors;
} Card;

typedef struct {
  int cuda_version; /* 12050 is CUDA 12.5 */
  int cudnn_major, cudnn_minor;
  int driver_version;     /* the newest CUDA that the driver supports */
  int has_virtual_memory; /* cuMemCreate and its kin */
  size_t refused_from;    /* cuMemCreate refuses this much at once, however much is free; or 0 */
  int pid_offset;         /* NVML adds this to each process id, as if from outside a container */
  char process_list[16];  /* the list in which NVML has the processes: "compute", "mps" or "none" */
  int card_count;
  Card cards[MAX_CARDS]; /* in NVML's order */
} Machine;

typedef struct {
  int pid;
  size_t bytes, peak_bytes;
} Holder;

/* machine.c */
const Machine *machine(void);
int open_in_folder(const char *name, int flags);
int visible_count(void);
const Card *visible_card(int ordinal);
void *new_handle(void);

/* notes.c */
void estimate(const char *what);
API _Noreturn void refuse(const char *call);
_Noreturn void refuse_attribute(const char *call, int attribute);

/* ledger.c */
bool charge(const Card *card, ptrdiff_t bytes);
int list_holders(const Card *card, Holder *holders, int room);
size_t used_bytes(const Card *card);

/* arena.c */
char *arena_take(size_t bytes);
bool arena_holds(const void *address);
void arena_clear(void *address, size_t bytes);
void copy_bytes(void *to, const void *from, size_t bytes);
void fill_bytes(void *to, uint32_t pattern, size_t bytes);

/* driver.c, driver_memory.c: the runtime is built on these */
int current_ordinal(void);
void *context_of(int ordinal);
API int cuCtxSetCurrent(void *context);
API int cuDeviceGetAttribute(int *value, int attribute, int ordinal);
API int cuDevicePrimaryCtxRetain(void **context, int ordinal);
API int cuMemAlloc_v2(void **address, size_t bytes);
API int cuMemFree_v2(void *address);
API int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes);
