/* The trace is a ring of events in a file that the harness maps too, and empties as the script runs.
   So it takes bounded room, needs no descriptor of the script's, and outlasts a crash. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hooks.h"

enum { EVENTS = 1 << 18, NAME_BYTES = 1 << 25, NAME_SLOTS = 1 << 19, NOTE_BYTES = 1 << 26 };

static struct {
  _Atomic uint64_t written, read;
  uint64_t names_used, notes_used, region_bytes, peak_region_bytes, unused[2];
  Event events[EVENTS];
  char names[NAME_BYTES];
  char notes[NOTE_BYTES]; /* the probe's, as lines of JSON */
} *ring;

bool tracing, flag_means_retry;
static _Atomic uint32_t site; /* where Python now is */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lock_trace(void) { pthread_mutex_lock(&lock); }
void unlock_trace(void) { pthread_mutex_unlock(&lock); }

void record(Event event) {
  uint64_t next = ring->written;
  while (next - ring->read >= EVENTS) usleep(1000);
  event.site = site;
  ring->events[next % EVENTS] = event;
  ring->written = next + 1;
}

void record_pool_growth(int64_t bytes) {
  ring->region_bytes += bytes;
  if (ring->region_bytes > ring->peak_region_bytes) ring->peak_region_bytes = ring->region_bytes;
}

/* Once the table is half full, new names go unrecorded. */
uint32_t intern(const char *name) {
  static uint32_t slots[NAME_SLOTS], count;
  uint32_t hash = 2166136261;
  size_t length = 0;
  while (name[length]) hash = (hash ^ (uint8_t)name[length++]) * 16777619;
  for (; slots[hash %= NAME_SLOTS]; hash++)
    if (!strcmp(ring->names + slots[hash], name)) return slots[hash];
  uint32_t place = ring->names_used + 1;
  if (count == NAME_SLOTS / 2 || place + length >= NAME_BYTES) return 0;
  memcpy(ring->names + place, name, length);
  ring->names_used = place + length;
  return count++, slots[hash] = place;
}

static void stop(void) { tracing = false; }

/* The first field of AllocationAttributes was no_retry_on_failure, and is now retry_on_failure. */
API void trace_open(const char *path, bool retry) {
  int file = open(path, O_RDWR);
  ring = mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  pthread_atfork(NULL, NULL, stop);
  flag_means_retry = retry, tracing = ring != MAP_FAILED, site = 0;
}

/* An event of the probe's own, in order with the allocator's. */
API void trace_mark(int kind, uint32_t subject, uint64_t address) {
  if (!tracing) return;
  lock_trace();
  record((Event){.kind = kind, .op = subject, .address = address});
  unlock_trace();
}

/* Python is about to run something at this site. If it has gone round a loop, that is named too. */
API void trace_arrive(uint32_t at, uint32_t loop) {
  enum { STEP = 5 };
  site = at;
  if (loop) trace_mark(STEP, loop, 0);
}

/* The caller holds Python's GIL, which keeps notes apart. */
API void trace_note(const char *line) {
  size_t length = strlen(line);
  if (!tracing || ring->notes_used + length >= NOTE_BYTES) return;
  memcpy(ring->notes + ring->notes_used, line, length);
  ring->notes[ring->notes_used + length] = '\n';
  ring->notes_used += length + 1;
}
