/* libcuda: allocating, copying and filling. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "cuda_abi.h"
#include "standin.h"

enum { GRANULARITY = 2 * MIB };

typedef struct Block {
  struct Block *next;
  char *address;
  size_t bytes;
  int ordinal;
} Block;

static Block *blocks;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *remember(char *address, size_t bytes) {
  Block *block = malloc(sizeof *block);
  pthread_mutex_lock(&lock);
  *block = (Block){blocks, address, bytes, current_ordinal()};
  blocks = block;
  pthread_mutex_unlock(&lock);
  return address;
}

/* The block around an address, or one of no bytes. */
static Block look_up(const char *address, bool forget) {
  pthread_mutex_lock(&lock);
  Block **link = &blocks;
  while (*link && (size_t)(address - (*link)->address) >= (*link)->bytes) link = &(*link)->next;
  Block found = *link ? **link : (Block){0};
  if (*link && forget) free(*link), *link = found.next;
  pthread_mutex_unlock(&lock);
  return found;
}

API int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
  const Card *card = visible_card(current_ordinal());
  return *total_bytes = card->total_bytes, *free_bytes = card->total_bytes - used_bytes(card), 0;
}

API int cuMemAlloc_v2(void **address, size_t bytes) {
  if (!charge(visible_card(current_ordinal()), bytes)) return ERROR_OUT_OF_MEMORY;
  return *address = remember(arena_take(bytes), bytes), 0;
}

API int cuMemFree_v2(void *address) {
  Block block = look_up(address, true);
  arena_clear(block.address, block.bytes);
  return charge(visible_card(block.ordinal), -block.bytes), 0;
}

/* Virtual memory management: physical memory is charged apart from the addresses that it backs. */
ANSWER(cuMemGetAllocationGranularity, size_t, GRANULARITY)

API int cuMemCreate(Block **handle, size_t bytes) {
  if (bytes % GRANULARITY) return ERROR_INVALID_VALUE;
  if (machine()->refused_from && bytes >= machine()->refused_from) return ERROR_OUT_OF_MEMORY;
  if (!charge(visible_card(current_ordinal()), bytes)) return ERROR_OUT_OF_MEMORY;
  *handle = malloc(sizeof **handle);
  return **handle = (Block){.bytes = bytes, .ordinal = current_ordinal()}, 0;
}

API int cuMemRelease(Block *handle) {
  charge(visible_card(handle->ordinal), -handle->bytes);
  return free(handle), 0;
}

API int cuMemAddressReserve(void **address, size_t bytes) {
  return *address = remember(arena_take(bytes), bytes), 0;
}
API int cuMemAddressFree(void *address) { return look_up(address, true), 0; }
API int cuMemUnmap(void *address, size_t bytes) { return arena_clear(address, bytes), 0; }
ACCEPT(cuMemMap)
ACCEPT(cuMemSetAccess)

API int cuMemHostAlloc(void **address, size_t bytes) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  return pages == MAP_FAILED ? ERROR_OUT_OF_MEMORY : (*address = remember(pages, bytes), 0);
}
API int cuMemFreeHost(void *address) { return munmap(address, look_up(address, true).bytes), 0; }
ACCEPT(cuMemHostRegister_v2)
ACCEPT(cuMemHostUnregister)

API int cuMemGetAddressRange_v2(void **base, size_t *bytes, void *address) {
  Block block = look_up(address, false);
  if (base) *base = block.address;
  if (bytes) *bytes = block.bytes;
  return block.bytes ? 0 : ERROR_INVALID_VALUE;
}

API int cuPointerGetAttribute(void *value, int attribute, void *address) {
  Block block = look_up(address, false);
  switch (attribute) {
    case POINTER_ATTRIBUTE_CONTEXT: return *(void **)value = context_of(block.ordinal), 0;
    case POINTER_ATTRIBUTE_DEVICE_ORDINAL: return *(int *)value = block.ordinal, 0;
    case POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return *(int *)value = 0, 0;
    case POINTER_ATTRIBUTE_IS_MANAGED: return *(bool *)value = false, 0;
    case POINTER_ATTRIBUTE_RANGE_START_ADDR: return *(void **)value = block.address, 0;
    case POINTER_ATTRIBUTE_RANGE_SIZE: return *(size_t *)value = block.bytes, 0;
    case POINTER_ATTRIBUTE_MEMORY_TYPE:
      return *(int *)value = arena_holds(address) ? MEMORYTYPE_DEVICE : MEMORYTYPE_HOST, 0;
  }
  refuse_attribute(__func__, attribute);
}

API int cuPointerGetAttributes(unsigned count, int *attributes, void **values, void *address) {
  for (unsigned i = 0; i < count; i++) cuPointerGetAttribute(values[i], attributes[i], address);
  return 0;
}

API int cuMemcpy(void *to, const void *from, size_t bytes) { return copy_bytes(to, from, bytes), 0; }
ALIAS(cuMemcpyAsync, cuMemcpy)
ALIAS(cuMemcpyHtoD_v2, cuMemcpy)
ALIAS(cuMemcpyDtoH_v2, cuMemcpy)
ALIAS(cuMemcpyDtoD_v2, cuMemcpy)
ALIAS(cuMemcpyHtoDAsync_v2, cuMemcpy)
ALIAS(cuMemcpyDtoHAsync_v2, cuMemcpy)
ALIAS(cuMemcpyDtoDAsync_v2, cuMemcpy)
ALIAS(cudaMemcpy, cuMemcpy)
ALIAS(cudaMemcpyAsync, cuMemcpy)

API int cuMemcpyPeerAsync(void *to, void *to_context, void *from, void *from_context, size_t bytes) {
  return cuMemcpy(to, from, bytes);
}

API int cuMemsetD8_v2(void *to, unsigned char value, size_t count) {
  return fill_bytes(to, value * 0x01010101u, count), 0;
}
ALIAS(cuMemsetD8Async, cuMemsetD8_v2)
ALIAS(cudaMemset, cuMemsetD8_v2)
ALIAS(cudaMemsetAsync, cuMemsetD8_v2)

API int cuMemsetD32_v2(void *to, uint32_t value, size_t count) {
  return fill_bytes(to, value, count * sizeof value), 0;
}
ALIAS(cuMemsetD32Async, cuMemsetD32_v2)
