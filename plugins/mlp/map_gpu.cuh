/* How formulas.h runs on the GPU. */
#ifndef MLP_MAP_GPU_CUH
#define MLP_MAP_GPU_CUH

#include "common/cuda_try.h"
#include "common/sizes.h"
#include "common/warp.cuh"

#include <cuda_fp16.h>

enum { LANES = WARP, MAP_THREADS = 256 };

template <typename Job, void (*ELEMENT)(const Job *, int64_t, int64_t)>
static __global__ void map_kernel(const __grid_constant__ Job job, int64_t rows, int64_t columns) {
    int64_t i = (int64_t)blockIdx.x * MAP_THREADS + threadIdx.x, row = i / columns;
    if (row < rows)
        ELEMENT(&job, row, i - row * columns);
}

template <typename Job, void (*ELEMENT)(const Job *, int64_t, int64_t)>
static bench_status launch_map(bench_case *c, const bench_buffers *b, const Job *job, int64_t rows,
                               int64_t columns) {
    unsigned blocks = (unsigned)ceil_div(rows * columns, MAP_THREADS);
    map_kernel<Job, ELEMENT>
        <<<blocks, MAP_THREADS, 0, (cudaStream_t)b->stream>>>(*job, rows, columns);
    return cuda_status(c, cudaGetLastError());
}

#define MLP_ELEMENT static __forceinline__ __device__
#define MLP_MAP(element, job_type)                                                                 \
    static constexpr auto element##_map = launch_map<job_type, element>;

/* Values are held in their own dtype. */
static inline int64_t held_bytes(bench_dtype dtype) {
    return (int64_t)bench_dtype_bytes(dtype);
}

MLP_ELEMENT float held_load(bench_dtype dtype, const void *data, int64_t at) {
    return dtype == BENCH_F16 ? __half2float(((const __half *)data)[at])
                              : ((const float *)data)[at];
}

MLP_ELEMENT void held_store(bench_dtype dtype, void *data, int64_t at, float value) {
    if (dtype == BENCH_F16)
        ((__half *)data)[at] = __float2half(value);
    else
        ((float *)data)[at] = value;
}

#endif
