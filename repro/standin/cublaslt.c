/* libcublasLt. A descriptor only gives back what it was told. */
#include <stdlib.h>
#include <string.h>

#include "cuda_abi.h"
#include "standin.h"

enum { ATTRIBUTES = 64 };
typedef uint64_t Descriptor[ATTRIBUTES];

static uint64_t *slot(Descriptor *descriptor, unsigned attribute, size_t bytes) {
  if (attribute >= ATTRIBUTES || bytes > sizeof(uint64_t)) refuse_attribute("cuBLASLt", attribute);
  return &(*descriptor)[attribute];
}

HANDLE(cublasLtCreate)
ACCEPT(cublasLtDestroy)

int cublasGetVersion_v2(void *handle, int *version);
API size_t cublasLtGetVersion(void) {
  int version;
  return cublasGetVersion_v2(NULL, &version), version;
}

API int cublasLtMatmulDescCreate(Descriptor **descriptor) {
  return *descriptor = calloc(1, sizeof **descriptor), 0;
}
ALIAS(cublasLtMatmulPreferenceCreate, cublasLtMatmulDescCreate)

API int cublasLtMatrixLayoutCreate(Descriptor **layout, int type, uint64_t rows, uint64_t columns,
                                   int64_t stride) {
  Descriptor made = {[LT_MATRIX_LAYOUT_TYPE] = type, [LT_MATRIX_LAYOUT_ROWS] = rows,
                     [LT_MATRIX_LAYOUT_COLS] = columns, [LT_MATRIX_LAYOUT_LD] = stride,
                     [LT_MATRIX_LAYOUT_BATCH_COUNT] = 1};
  return *layout = memcpy(malloc(sizeof made), made, sizeof made), 0;
}

API int cublasLtMatmulDescDestroy(Descriptor *descriptor) { return free(descriptor), 0; }
ALIAS(cublasLtMatmulPreferenceDestroy, cublasLtMatmulDescDestroy)
ALIAS(cublasLtMatrixLayoutDestroy, cublasLtMatmulDescDestroy)

API int cublasLtMatmulDescSetAttribute(Descriptor *descriptor, int attribute, const void *value,
                                       size_t bytes) {
  return memcpy(slot(descriptor, attribute, bytes), value, bytes), 0;
}
ALIAS(cublasLtMatmulPreferenceSetAttribute, cublasLtMatmulDescSetAttribute)
ALIAS(cublasLtMatrixLayoutSetAttribute, cublasLtMatmulDescSetAttribute)

API int cublasLtMatmulDescGetAttribute(Descriptor *descriptor, int attribute, void *value,
                                       size_t bytes, size_t *written) {
  if (written) *written = bytes;
  return memcpy(value, slot(descriptor, attribute, bytes), bytes), 0;
}
ALIAS(cublasLtMatrixLayoutGetAttribute, cublasLtMatmulDescGetAttribute)

/* Algorithms differ only in their workspace: none, or what XLA sets aside before Hopper or on it.
   There must be several, because XLA does not autotune a product that has only one. */
static const size_t WORKSPACES[] = {0, 0, 4 * MIB, 32 * MIB};

static HeuristicResult algorithm_numbered(uint64_t id) {
  return (HeuristicResult){.algo = {id}, .workspaceSize = WORKSPACES[id], .wavesCount = 1};
}

API int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c,
                                       void *d, Descriptor *preference, int room,
                                       HeuristicResult *results, int *count) {
  estimate("cuBLASLt's algorithms and their workspaces");
  int offered = visible_card(current_ordinal())->major >= 9 ? 4 : 3;
  uint64_t allowed = (*preference)[LT_MATMUL_PREF_MAX_WORKSPACE_BYTES];
  for (*count = 0; *count < offered && *count < room && WORKSPACES[*count] <= allowed; ++*count)
    results[*count] = algorithm_numbered(*count);
  return 0;
}

API int cublasLtMatmulAlgoInit(void *handle, int compute, int scale, int a, int b, int c, int d,
                               unsigned id, uint64_t *algorithm) {
  if (id >= sizeof WORKSPACES / sizeof *WORKSPACES) refuse("a cuBLASLt algorithm of a real card's");
  return *algorithm = id, 0;
}

/* But for an algorithm's number, every option and capability is 0. */
API int cublasLtMatmulAlgoCapGetAttribute(uint64_t *algorithm, int attribute, void *value,
                                          size_t bytes, size_t *written) {
  if (written) *written = bytes;
  return memset(value, 0, bytes), 0;
}

API int cublasLtMatmulAlgoConfigGetAttribute(uint64_t *algorithm, int attribute, void *value,
                                             size_t bytes, size_t *written) {
  cublasLtMatmulAlgoCapGetAttribute(algorithm, attribute, value, bytes, written);
  if (attribute == LT_ALGO_CONFIG_ID && bytes) *(int *)value = *algorithm;
  return 0;
}
ACCEPT(cublasLtMatmulAlgoConfigSetAttribute)

API int cublasLtMatmulAlgoCheck(void *handle, void *operation, void *a, void *b, void *c, void *d,
                                uint64_t *algorithm, HeuristicResult *result) {
  return *result = algorithm_numbered(*algorithm), 0;
}

ACCEPT(cublasLtMatmul)
