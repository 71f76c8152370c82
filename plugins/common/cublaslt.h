/* One row-major matrix product through cuBLASLt: out = epilogue(a b + bias). */
#ifndef COMMON_CUBLASLT_H
#define COMMON_CUBLASLT_H

#include <bench/plugin.h>

#include <cublasLt.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What cuBLAS asks for on Hopper. */
enum { LT_WORKSPACE_BYTES = 32 << 20, LT_MAX_CANDIDATES = 8 };

typedef struct {
    int64_t m, n, k, batch;
    bool trans_a, trans_b;
    /* Elements from one stored row to the next; 0 if rows and matrices lie end to end. */
    int64_t a_stride, b_stride, out_stride;
    bench_dtype dtype;     /* of a and b; it also decides the arithmetic */
    bench_dtype out_dtype; /* of out and bias */
    cublasLtEpilogue_t epilogue;
} lt_shape;

/* All zero before lt_open. */
typedef struct {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t a, b, out;
    cudaDataType_t scale_type;
    cublasLtMatmulAlgo_t algorithm; /* for the caller to choose */
} lt_product;

/* All aligned to 256 bytes; the workspace has LT_WORKSPACE_BYTES. */
typedef struct {
    const void *a, *b, *bias;
    void *out, *workspace, *stream;
} lt_operands;

/* Call lt_close afterwards, whatever this returns. */
bench_status lt_open(bench_case *c, lt_product *product, const lt_shape *shape);
void lt_close(lt_product *product);

/* The heuristic's choices, best first, none of which sums in a narrow type. There may be none. */
bench_status lt_candidates(bench_case *c, const lt_product *product, const lt_shape *shape,
                           cublasLtMatmulHeuristicResult_t candidates[LT_MAX_CANDIDATES],
                           int *count);

/* As lt_open, with the heuristic's first choice as the algorithm. */
bench_status lt_open_untuned(bench_case *c, lt_product *product, const lt_shape *shape);

bench_status lt_run(bench_case *c, const lt_product *product, lt_operands operands);

/* "id 6, tile 20, stages 0, split-k 1" */
bench_status lt_describe(bench_case *c, const lt_product *product, char *text, size_t size);

/* For bench_plugin.libraries. */
void lt_libraries(char *text, size_t size);

#ifdef __cplusplus
}
#endif

#endif
