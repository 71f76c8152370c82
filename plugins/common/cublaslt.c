/* cuBLAS is column-major, where a row-major matrix reads as its transpose. So it is asked for
 * out' = b' a', with b as its first operand. */
#include "common/cublaslt.h"

#include "common/cuda_try.h"

#include <bench/numeric.h>

/* One for the life of the worker. */
static cublasLtHandle_t handle;

static bench_status lt_status(bench_case *c, cublasStatus_t status) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return BENCH_OK;
    bench_message(c, "cuBLASLt: %s", cublasLtGetStatusString(status));
    return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH
               ? BENCH_UNSUPPORTED
               : BENCH_ERROR;
}

#define LT_TRY(call) BENCH_TRY(lt_status(c, call))
#define SET_OPERATION(product, name, value)                                                        \
    LT_TRY(cublasLtMatmulDescSetAttribute((product)->operation, CUBLASLT_MATMUL_DESC_##name,       \
                                          &(value), sizeof(value)))

static cudaDataType_t data_type(bench_dtype dtype) {
    static const cudaDataType_t types[] = {
        [BENCH_F32] = CUDA_R_32F, [BENCH_F64] = CUDA_R_64F,   [BENCH_TF32] = CUDA_R_32F,
        [BENCH_F16] = CUDA_R_16F, [BENCH_BF16] = CUDA_R_16BF, [BENCH_FP8] = CUDA_R_8F_E4M3,
        [BENCH_I8] = CUDA_R_8I,   [BENCH_U8] = CUDA_R_8U,     [BENCH_I32] = CUDA_R_32I,
        [BENCH_I64] = CUDA_R_64I};
    return types[dtype];
}

static bench_status make_layout(bench_case *c, cublasLtMatrixLayout_t *layout, bench_dtype dtype,
                                int64_t batch, int64_t stored_rows, int64_t stored_columns,
                                int64_t stride) {
    stride = stride ? stride : stored_columns;
    LT_TRY(cublasLtMatrixLayoutCreate(layout, data_type(dtype), (uint64_t)stored_columns,
                                      (uint64_t)stored_rows, stride));
    if (batch == 1)
        return BENCH_OK;
    int32_t count = (int32_t)batch;
    int64_t offset = stored_rows * stride;
    LT_TRY(cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
                                            sizeof count));
    return lt_status(
        c, cublasLtMatrixLayoutSetAttribute(*layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                            &offset, sizeof offset));
}

bench_status lt_open(bench_case *c, lt_product *product, const lt_shape *shape) {
    int64_t m = shape->m, n = shape->n, k = shape->k;
    if (m > INT32_MAX || n > INT32_MAX || k > INT32_MAX || shape->batch > INT32_MAX)
        return bench_unsupported(c, "cuBLASLt takes dimensions below 2^31");
    if (!handle)
        LT_TRY(cublasLtCreate(&handle));
    cublasComputeType_t compute = shape->dtype == BENCH_F64    ? CUBLAS_COMPUTE_64F
                                  : shape->dtype == BENCH_I8   ? CUBLAS_COMPUTE_32I
                                  : shape->dtype == BENCH_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                               : CUBLAS_COMPUTE_32F;
    product->scale_type = shape->dtype == BENCH_F64  ? CUDA_R_64F
                          : shape->dtype == BENCH_I8 ? CUDA_R_32I
                                                     : CUDA_R_32F;
    LT_TRY(cublasLtMatmulDescCreate(&product->operation, compute, product->scale_type));
    int32_t first = shape->trans_b ? CUBLAS_OP_T : CUBLAS_OP_N,
            second = shape->trans_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    uint32_t epilogue = shape->epilogue ? shape->epilogue : CUBLASLT_EPILOGUE_DEFAULT;
    SET_OPERATION(product, TRANSA, first);
    SET_OPERATION(product, TRANSB, second);
    SET_OPERATION(product, EPILOGUE, epilogue);
    BENCH_TRY(make_layout(c, &product->a, shape->dtype, shape->batch, shape->trans_a ? k : m,
                          shape->trans_a ? m : k, shape->a_stride));
    BENCH_TRY(make_layout(c, &product->b, shape->dtype, shape->batch, shape->trans_b ? n : k,
                          shape->trans_b ? k : n, shape->b_stride));
    return make_layout(c, &product->out, shape->out_dtype, shape->batch, m, n, shape->out_stride);
}

/* These only free host memory. */
void lt_close(lt_product *product) {
    cublasLtMatrixLayout_t layouts[] = {product->a, product->b, product->out};
    for (int i = 0; i < 3; i++)
        if (layouts[i])
            (void)cublasLtMatrixLayoutDestroy(layouts[i]);
    if (product->operation)
        (void)cublasLtMatmulDescDestroy(product->operation);
    *product = (lt_product){0};
}

bench_status lt_candidates(bench_case *c, const lt_product *product, const lt_shape *shape,
                           cublasLtMatmulHeuristicResult_t candidates[LT_MAX_CANDIDATES],
                           int *count) {
    cublasLtMatmulPreferenceOpaque_t preference;
    uint64_t workspace = LT_WORKSPACE_BYTES;
    uint32_t reductions = bench_dtype_bytes(shape->out_dtype) >= sizeof(float)
                              ? CUBLASLT_REDUCTION_SCHEME_MASK
                              : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    LT_TRY(cublasLtMatmulPreferenceInit(&preference));
    LT_TRY(cublasLtMatmulPreferenceSetAttribute(
        &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, sizeof workspace));
    LT_TRY(cublasLtMatmulPreferenceSetAttribute(
        &preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
    cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle, product->operation, product->b, product->a, product->out, product->out, &preference,
        LT_MAX_CANDIDATES, candidates, count);
    /* It calls some combinations that it lacks invalid. */
    if (status != CUBLAS_STATUS_NOT_SUPPORTED && status != CUBLAS_STATUS_INVALID_VALUE)
        return lt_status(c, status);
    *count = 0;
    return BENCH_OK;
}

bench_status lt_open_untuned(bench_case *c, lt_product *product, const lt_shape *shape) {
    cublasLtMatmulHeuristicResult_t candidates[LT_MAX_CANDIDATES];
    int count = 0;
    BENCH_TRY(lt_open(c, product, shape));
    BENCH_TRY(lt_candidates(c, product, shape, candidates, &count));
    if (count == 0)
        return bench_unsupported(c, "cuBLASLt has no %s kernel for a product's shape on this GPU",
                                 bench_dtype_name(shape->dtype));
    product->algorithm = candidates[0].algo;
    return BENCH_OK;
}

bench_status lt_run(bench_case *c, const lt_product *product, lt_operands operands) {
    static const double zero = 0, one_f64 = 1;
    static const float one_f32 = 1;
    static const int32_t one_i32 = 1;
    const void *one = product->scale_type == CUDA_R_64F   ? (const void *)&one_f64
                      : product->scale_type == CUDA_R_32I ? (const void *)&one_i32
                                                          : &one_f32;
    if (operands.bias)
        SET_OPERATION(product, BIAS_POINTER, operands.bias);
    return lt_status(c, cublasLtMatmul(handle, product->operation, one, operands.b, product->b,
                                       operands.a, product->a, &zero, operands.out, product->out,
                                       operands.out, product->out, &product->algorithm,
                                       operands.workspace, LT_WORKSPACE_BYTES, operands.stream));
}

bench_status lt_describe(bench_case *c, const lt_product *product, char *text, size_t size) {
    const cublasLtMatmulAlgoConfigAttributes_t attributes[] = {
        CUBLASLT_ALGO_CONFIG_ID, CUBLASLT_ALGO_CONFIG_TILE_ID, CUBLASLT_ALGO_CONFIG_STAGES_ID,
        CUBLASLT_ALGO_CONFIG_SPLITK_NUM};
    int32_t values[4];
    size_t written = 0;
    for (int i = 0; i < 4; i++)
        LT_TRY(cublasLtMatmulAlgoConfigGetAttribute(&product->algorithm, attributes[i], &values[i],
                                                    sizeof *values, &written));
    (void)snprintf(text, size, "id %d, tile %d, stages %d, split-k %d", values[0], values[1],
                   values[2], values[3]);
    return BENCH_OK;
}

void lt_libraries(char *text, size_t size) {
    cuda_libraries(text, size);
    size_t version = cublasLtGetVersion(), used = strlen(text);
    (void)snprintf(text + used, size - used, " cuBLAS=%zu.%zu.%zu", version / 10000,
                   version / 100 % 100, version % 100);
}
