/* The simulated machine, read from the file `machine` in the folder that we were loaded from. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

static Machine described;
static const Card *visible[MAX_CARDS];
static int visibles;

int open_in_folder(const char *name, int flags) {
  Dl_info library;
  char path[PATH_MAX];
  dladdr(&described, &library);
  int length = strrchr(library.dli_fname, '/') - library.dli_fname;
  snprintf(path, sizeof path, "%.*s/%s", length, library.dli_fname, name);
  return open(path, flags | O_CLOEXEC, 0600);
}

static void read_machine(void) {
  Machine *m = &described;
  FILE *file = fdopen(open_in_folder("machine", O_RDONLY), "r");
  if (!file || fscanf(file, "%d %d %d %d %d %zu %d %15s", &m->cuda_version, &m->cudnn_major, &m->cudnn_minor,
                      &m->driver_version, &m->has_virtual_memory, &m->refused_from, &m->pid_offset,
                      m->process_list) != 8)
    refuse("a read of the stand-in's machine file");
  for (Card *c = m->cards; c < m->cards + MAX_CARDS; c++, m->card_count++)
    if (fscanf(file, "%47s %zu %zu %d %d %d %63[^\n]", c->uuid, &c->total_bytes, &c->context_bytes,
               &c->major, &c->minor, &c->multiprocessors, c->name) != 7)
      break;
  fclose(file);
}

const Machine *machine(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, read_machine);
  return &described;
}

static int newest_first(const void *left, const void *right) {
  const Card *a = *(const Card **)left, *b = *(const Card **)right;
  return a->major != b->major ? b->major - a->major : a - b;
}

static const Card *card_named(const char *entry, const Card **ordered, int count) {
  char *end;
  long index = strtol(entry, &end, 10);
  if (end != entry) return index >= 0 && index < count ? ordered[index] : NULL;
  for (int i = 0; i < count; i++)
    if (!strncmp(ordered[i]->uuid, entry, strlen(entry))) return ordered[i];
  return NULL;
}

/* As in CUDA: the fastest card comes first, and the list ends at its first invalid entry. */
static void choose_visible(void) {
  const Card *ordered[MAX_CARDS];
  int count = machine()->card_count;
  for (int i = 0; i < count; i++) ordered[i] = &described.cards[i];
  const char *order = getenv("CUDA_DEVICE_ORDER"), *wanted = getenv("CUDA_VISIBLE_DEVICES");
  if (!order || strcmp(order, "PCI_BUS_ID")) qsort(ordered, count, sizeof *ordered, newest_first);
  if (!wanted) {
    memcpy(visible, ordered, sizeof ordered);
    visibles = count;
    return;
  }
  char *list = strdup(wanted), *rest = list, *entry;
  while (visibles < count && (entry = strtok_r(rest, ",", &rest)) &&
         (visible[visibles] = card_named(entry, ordered, count)))
    visibles++;
  free(list);
}

int visible_count(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, choose_visible);
  return visibles;
}

const Card *visible_card(int ordinal) {
  if (ordinal < 0 || ordinal >= visible_count()) refuse("a CUDA call on a card that is not there");
  return visible[ordinal];
}

void *new_handle(void) {
  static atomic_uintptr_t last = 0x1000;
  return (void *)(last += 16);
}
