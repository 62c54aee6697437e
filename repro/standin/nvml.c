/* libnvidia-ml, for TensorFlow and for pynvml. A device handle is the card itself. */
#include <stdio.h>
#include <string.h>

#include "cuda_abi.h"
#include "standin.h"

ACCEPT(nvmlInit_v2)
ACCEPT(nvmlInitWithFlags)
ACCEPT(nvmlShutdown)
API const char *nvmlErrorString(void) { return "refused by the stand-in driver"; }

API int nvmlSystemGetDriverVersion(char *version, unsigned room) {
  return snprintf(version, room, "575.57.08"), 0;
}

API int nvmlDeviceGetHandleByUUID(const char *uuid, const Card **card) {
  for (*card = machine()->cards; *card < machine()->cards + machine()->card_count; ++*card)
    if (!strcmp((*card)->uuid, uuid)) return 0;
  return ML_ERROR_NOT_FOUND;
}

/* All cards share one address. TensorFlow asks only to learn about links, and there are none. */
API int nvmlDeviceGetHandleByPciBusId_v2(const char *id, const Card **card) {
  return *card = machine()->cards, 0;
}

#define UNSUPPORTED(name) \
  API int name(void) { return ML_ERROR_NOT_SUPPORTED; }
UNSUPPORTED(nvmlDeviceGetFieldValues)
UNSUPPORTED(nvmlDeviceGetGpuFabricInfoV)
UNSUPPORTED(nvmlDeviceGetNvLinkCapability)
UNSUPPORTED(nvmlDeviceGetNvLinkState)
UNSUPPORTED(nvmlDeviceGetMigMode)
UNSUPPORTED(nvmlSystemGetConfComputeState)

/* What TensorFlow would assume, after a page of errors, if it got no answer. */
API int nvmlDeviceGetCurrPcieLinkGeneration(const Card *card, unsigned *out) { return *out = 3, 0; }
API int nvmlDeviceGetCurrPcieLinkWidth(const Card *card, unsigned *out) { return *out = 16, 0; }

API int nvmlDeviceGetMemoryInfo(const Card *card, MemoryInfo *memory) {
  size_t used = used_bytes(card);
  return *memory = (MemoryInfo){card->total_bytes, card->total_bytes - used, used}, 0;
}

enum { MAX_HOLDERS = 64 };

static int list_processes(const Card *card, unsigned *count, ProcessInfo *infos, const char *list) {
  Holder holders[MAX_HOLDERS];
  unsigned capacity = *count;
  *count = strcmp(list, machine()->process_list) ? 0 : list_holders(card, holders, MAX_HOLDERS);
  if (*count > capacity) return ML_ERROR_INSUFFICIENT_SIZE;
  for (unsigned i = 0; i < *count; i++)
    infos[i] = (ProcessInfo){holders[i].pid + machine()->pid_offset, holders[i].bytes, UINT32_MAX, UINT32_MAX};
  return 0;
}

API int nvmlDeviceGetComputeRunningProcesses_v3(const Card *card, unsigned *count, ProcessInfo *infos) {
  return list_processes(card, count, infos, "compute");
}

API int nvmlDeviceGetMPSComputeRunningProcesses_v3(const Card *card, unsigned *count, ProcessInfo *infos) {
  return list_processes(card, count, infos, "mps");
}

/* As on a card with accounting mode on. */
API int nvmlDeviceGetAccountingStats(const Card *card, int pid, AccountingStats *stats) {
  Holder holders[MAX_HOLDERS];
  int count = list_holders(card, holders, MAX_HOLDERS);
  for (int i = 0; i < count; i++)
    if (holders[i].pid + machine()->pid_offset == pid)
      return *stats = (AccountingStats){.maxMemoryUsage = holders[i].peak_bytes}, 0;
  return ML_ERROR_NOT_FOUND;
}
