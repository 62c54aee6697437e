/* libcuda: streams, events and kernels. Work is done, or dropped, the moment it is queued. */
#include "cuda_abi.h"
#include "standin.h"

HANDLE(cuStreamCreate)
HANDLE(cuStreamCreateWithPriority)
ACCEPT(cuStreamDestroy_v2)
ACCEPT(cuStreamQuery)
ACCEPT(cuStreamSynchronize)
ACCEPT(cuStreamWaitEvent)
API int cuStreamGetCtx(void *stream, void **out) { return *out = context_of(current_ordinal()), 0; }

API int cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  return *least = 0, *greatest = -1, 0;
}
ALIAS(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange)

API int cuStreamIsCapturing(void *stream, int *status) { return *status = 0, 0; }
ALIAS(cudaStreamIsCapturing, cuStreamIsCapturing)
ALIAS(cudaStreamGetCaptureInfo_v2, cuStreamIsCapturing) /* It tells more only during a capture. */
ALIAS(cudaStreamGetCaptureInfo, cuStreamIsCapturing)

API int cuThreadExchangeStreamCaptureMode(int *mode) {
  static _Thread_local int current_mode;
  int previous_mode = current_mode;
  return current_mode = *mode, *mode = previous_mode, 0;
}
ALIAS(cudaThreadExchangeStreamCaptureMode, cuThreadExchangeStreamCaptureMode)

API int cuLaunchHostFunc(void *stream, void (*call)(void *), void *data) { return call(data), 0; }

API int cuStreamAddCallback(void *stream, void (*call)(void *, int, void *), void *data) {
  return call(stream, 0, data), 0;
}
ALIAS(cudaStreamAddCallback, cuStreamAddCallback)

HANDLE(cuEventCreate)
ACCEPT(cuEventDestroy_v2)
ACCEPT(cuEventQuery)
ACCEPT(cuEventRecord)
ACCEPT(cuEventSynchronize)
/* Every algorithm takes as long as every other, so an autotuner keeps the first that it tries. */
ANSWER(cuEventElapsedTime, float, 1)
ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime)

HANDLE(cuModuleLoadData)
HANDLE(cuModuleLoadDataEx)
HANDLE(cuModuleLoadFatBinary)
HANDLE(cuModuleGetFunction)
ACCEPT(cuModuleUnload)

/* A module's constants lie outside the pool, and only kernels read them: all share one place. */
API int cuModuleGetGlobal_v2(void **address, size_t *bytes) {
  static const size_t ROOM = (size_t)1 << 32;
  static void *_Atomic globals;
  if (!globals) globals = arena_take(ROOM);
  if (address) *address = globals;
  if (bytes) *bytes = ROOM;
  return 0;
}

API int cuFuncGetAttribute(int *value, int attribute) {
  *value = attribute == FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024
           : attribute == FUNC_ATTRIBUTE_NUM_REGS            ? 32
                                                             : 0;
  return 0;
}

/* No kernel reads its parameters, so each is laid out as a pointer. `size` may be NULL. */
API int cuFuncGetParamInfo(void *function, size_t index, size_t *offset, size_t *size) {
  if (size) *size = sizeof(void *);
  return *offset = index * sizeof(void *), 0;
}
ACCEPT(cuFuncSetAttribute)
ACCEPT(cuFuncSetCacheConfig)
ACCEPT(cuLaunchKernel)
ACCEPT(cuLaunchKernelEx)
ACCEPT(cuTensorMapEncodeTiled) /* From Hopper on. Only a kernel reads the map. */

ANSWER(cuOccupancyMaxActiveBlocksPerMultiprocessor, int, 2)
ALIAS(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessor)
ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor)
ALIAS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessor)
