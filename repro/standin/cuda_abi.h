/* The constants and layouts of CUDA and NVML that we rely on. A test holds each to NVIDIA's headers. */
#pragma once
#include <stddef.h>

enum {
  ERROR_INVALID_VALUE = 1,
  ERROR_OUT_OF_MEMORY = 2,
  ERROR_NO_DEVICE = 100,
  ERROR_NOT_SUPPORTED = 801,

  DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
  DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X = 2,
  DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y = 3,
  DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z = 4,
  DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5,
  DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y = 6,
  DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z = 7,
  DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
  DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY = 9,
  DEVICE_ATTRIBUTE_WARP_SIZE = 10,
  DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK = 12,
  DEVICE_ATTRIBUTE_CLOCK_RATE = 13,
  DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
  DEVICE_ATTRIBUTE_INTEGRATED = 18,
  DEVICE_ATTRIBUTE_ECC_ENABLED = 32,
  DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE = 36,
  DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = 37,
  DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38,
  DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39,
  DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT = 40,
  DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING = 41,
  DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81,
  DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR = 82,
  DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
  DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 102,
  DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR = 106,
  DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED = 110,
  DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK = 111,
  DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
  DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED = 124,
  DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED = 128,
  DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED = 132,

  FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
  FUNC_ATTRIBUTE_NUM_REGS = 4,

  MEMPOOL_ATTR_USED_MEM_CURRENT = 7,

  POINTER_ATTRIBUTE_CONTEXT = 1,
  POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
  POINTER_ATTRIBUTE_IS_MANAGED = 8,
  POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
  POINTER_ATTRIBUTE_RANGE_START_ADDR = 11,
  POINTER_ATTRIBUTE_RANGE_SIZE = 12,
  POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES = 14,
  MEMORYTYPE_HOST = 1,
  MEMORYTYPE_DEVICE = 2,
};

enum {
  ML_ERROR_NOT_SUPPORTED = 3,
  ML_ERROR_NOT_FOUND = 6,
  ML_ERROR_INSUFFICIENT_SIZE = 7,
};

enum {
  LT_MATRIX_LAYOUT_TYPE = 0,
  LT_MATRIX_LAYOUT_ROWS = 2,
  LT_MATRIX_LAYOUT_COLS = 3,
  LT_MATRIX_LAYOUT_LD = 4,
  LT_MATRIX_LAYOUT_BATCH_COUNT = 5,
  LT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1,
  LT_ALGO_CONFIG_ID = 0,
};

typedef struct {
  unsigned long long algo[8];
  size_t workspaceSize;
  int state;
  float wavesCount;
  int reserved[4];
} HeuristicResult;

/* cudaDeviceProp up to CUDA 12, after the name and, from CUDA 10 on, 32 bytes of identifiers. */
typedef struct {
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
  size_t totalConstMem;
  int major, minor;
  size_t textureAlignment, texturePitchAlignment;
  int deviceOverlap, multiProcessorCount;
  int unused[54];
  int memoryClockRate, memoryBusWidth, l2CacheSize;
  int maxThreadsPerMultiProcessorBeforeCuda11, maxThreadsPerMultiProcessor;
  int unused_too[3];
  size_t sharedMemPerMultiprocessor;
  int regsPerMultiprocessor;
} DeviceProperties;

/* The start of cudaFuncAttributes. */
typedef struct {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
} FunctionAttributes;

typedef struct {
  unsigned long long total, free, used;
} MemoryInfo;

typedef struct {
  unsigned pid;
  unsigned long long usedGpuMemory;
  unsigned gpuInstanceId, computeInstanceId;
} ProcessInfo;

typedef struct {
  unsigned gpuUtilization, memoryUtilization;
  unsigned long long maxMemoryUsage;
} AccountingStats;
