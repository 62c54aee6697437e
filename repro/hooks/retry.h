/* AllocatorRetry::AllocateRaw, in which a refused request waits, by its name in each build. */
#pragma once
#define FOR_EACH_RETRY(hook)                                                 \
  hook(_ZN10tensorflow14AllocatorRetry11AllocateRawESt8functionIFPvmmbEEimm) \
  hook(_ZN3tsl14AllocatorRetry11AllocateRawESt8functionIFPvmmbEEimm)         \
  hook(_ZN3tsl14AllocatorRetry11AllocateRawENSt3__18functionIFPvmmbEEEimm)
