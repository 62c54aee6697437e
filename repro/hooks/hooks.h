/* Hooks in TensorFlow's allocator. This library is preloaded on `gpu` and `sim` alike, and records
   nothing until the probe calls trace_open. repro/traces/events.py reads what it writes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define API __attribute__((visibility("default")))

enum { ALLOCATION = 1, RELEASE, REFUSAL, HOST_REFUSAL, SHAPE = 8 };
enum { MOST_AXES = 6, NO_SHAPE = 255, LONGEST_NAME = 500 };

typedef struct {
  uint8_t kind, optional, dtype, rank;
  uint32_t op; /* where its "name:type" lies among the names; 0 outside any kernel */
  uint32_t site, spare;
  uint64_t address, requested, allocated;
  uint32_t shape[MOST_AXES];
} Event;

/* ring.c. Hold the lock to record an event or to intern a name. */
extern bool tracing, flag_means_retry;
void lock_trace(void);
void unlock_trace(void);
void record(Event event);
void record_pool_growth(int64_t bytes);
uint32_t intern(const char *name);

/* waiting.c */
void stop_waiting(void);

/* symbols.c. Each takes a list of mangled names that ends in NULL. */
void *first_of(const char *const *names);
#define FIRST_OF(...) first_of((const char *const[]){__VA_ARGS__, NULL})
bool is_device_allocator(void *allocator);
size_t allocated_size(void *allocator, void *chunk);
void name_kernel(void *kernel, void *context, char name[LONGEST_NAME]);
void describe_shape(const void *shape, Event *event);
