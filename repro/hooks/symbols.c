/* Calls into TensorFlow's C++, whose names and strings differ between its builds. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hooks.h"

enum { MOST_LIBRARIES = 64, MOST_ALLOCATORS = 32 };

typedef struct {
  const char *paths[MOST_LIBRARIES];
  int count;
} Libraries;

static int note_library(struct dl_phdr_info *library, size_t size, void *found) {
  Libraries *all = found;
  const char *file = strrchr(library->dlpi_name, '/');
  if (file && strstr(file, "tensorflow") && all->count < MOST_LIBRARIES)
    all->paths[all->count++] = library->dlpi_name;
  return 0;
}

/* Python loads TensorFlow privately, so RTLD_NEXT finds at most the stand-in's own hook. */
void *first_of(const char *const *names) {
  Libraries all = {};
  dl_iterate_phdr(note_library, &all);
  void *found = NULL;
  for (; *names && !found; names++) {
    found = dlsym(RTLD_NEXT, *names);
    for (int i = 0; i < all.count && !found; i++)
      found = dlsym(dlopen(all.paths[i], RTLD_LAZY | RTLD_NOLOAD), *names);
  }
  return found;
}

#define BFC(qualifier, rest) "_ZN" qualifier "3tsl12BFCAllocator" rest, "_ZN" qualifier "10tensorflow12BFCAllocator" rest
#define KERNEL(qualifier, rest) "_ZN" qualifier "10tensorflow8OpKernel" rest

typedef union {
  char *words[4];
  unsigned char bytes[32];
} String;

static enum { OLD_GNU, GNU, LLVM } strings;
static void (*name_of_allocator)(String *, void *);
static size_t (*size_of_chunk)(void *, void *);
static int64_t (*size_of_axis)(const void *, int);
static void (*trace_string)(String *, void *, void *, bool);
static const String *(*name_of_kernel)(void *), *(*type_of_kernel)(void *);

static void look_up(void) {
  strings = FIRST_OF(BFC("", "4NameB5cxx11Ev")) ? GNU : FIRST_OF("_ZN3tsl12BFCAllocator4NameEv") ? LLVM : OLD_GNU;
  name_of_allocator = FIRST_OF(BFC("", "4NameB5cxx11Ev"), BFC("", "4NameEv"));
  size_of_chunk = FIRST_OF(BFC("K", "13AllocatedSizeEPKv"), BFC("", "13AllocatedSizeEPKv"));
  size_of_axis = FIRST_OF("_ZNK10tensorflow15TensorShapeBaseINS_11TensorShapeEE8dim_sizeEi");
  name_of_kernel = FIRST_OF(KERNEL("K", "4nameB5cxx11Ev"), KERNEL("K", "4nameEv"));
  type_of_kernel = FIRST_OF(KERNEL("K", "11type_stringB5cxx11Ev"), KERNEL("K", "11type_stringEv"));
  trace_string = FIRST_OF(KERNEL("K", "11TraceStringB5cxx11ERKNS_15OpKernelContextEb"),
                          KERNEL("K", "11TraceStringERKNS_15OpKernelContextEb"),
                          KERNEL("", "11TraceStringEPNS_15OpKernelContextEb"));
}

static char *text_of(const String *string) {
  if (strings != LLVM) return string->words[0];
  return string->bytes[0] & 1 ? string->words[2] : (char *)string->bytes + 1;
}

/* For a string that was just built, which nothing else shares. */
static void discard(String *string) {
  enum { OLD_GNU_HEADER = 24 };
  char *text = text_of(string);
  bool is_inside = (uintptr_t)text - (uintptr_t)string < sizeof *string;
  if (*text && !is_inside) free(text - (strings == OLD_GNU ? OLD_GNU_HEADER : 0));
}

/* Pinned host memory has an allocator of the same class. Call this first, and with the lock. */
bool is_device_allocator(void *allocator) {
  static struct { void *allocator; bool on_device; } known[MOST_ALLOCATORS];
  static int count;
  for (int i = 0; i < count; i++)
    if (known[i].allocator == allocator) return known[i].on_device;
  if (!count) look_up();
  if (count == MOST_ALLOCATORS) return false;
  String name;
  bool on_device = name_of_allocator && size_of_chunk &&
                   (name_of_allocator(&name, allocator), !strncmp(text_of(&name), "GPU_", 4));
  known[count].allocator = allocator;
  return known[count++].on_device = on_device;
}

size_t allocated_size(void *allocator, void *chunk) { return size_of_chunk(allocator, chunk); }

void name_kernel(void *kernel, void *context, char name[LONGEST_NAME]) {
  *name = 0;
  if (name_of_kernel && type_of_kernel) {
    snprintf(name, LONGEST_NAME, "%.400s:%s", text_of(name_of_kernel(kernel)), text_of(type_of_kernel(kernel)));
  } else if (trace_string) {
    String both;
    trace_string(&both, kernel, context, false);
    const char *text = text_of(&both);
    size_t length = strlen(text);
    strcpy(name, text + (length < LONGEST_NAME ? 0 : length - LONGEST_NAME + 1));
    discard(&both);
  }
}

void describe_shape(const void *shape, Event *event) {
  enum { RANK_BYTE = 14 };
  int rank = ((const uint8_t *)shape)[RANK_BYTE];
  if (!size_of_axis || rank > MOST_AXES) return;
  for (int axis = 0; axis < rank; axis++) {
    int64_t size = size_of_axis(shape, axis);
    if (size > UINT32_MAX) return;
    event->shape[axis] = size;
  }
  event->rank = rank;
}
