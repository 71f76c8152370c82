#include "lstm/pack.h"

#include "common/hopper.cuh"

/* A scaled row's largest value lies just below 2 to this power. */
enum { TOP_EXPONENT = 15 };

/* By one warp. Returns the factor that undoes the scaling of a product with the row. */
static __device__ float pack_row(bench_dtype dtype, const matrix_packing &matrix, int64_t from_row,
                                 int64_t to_row) {
    int64_t length = matrix.parts * matrix.width, padded = matrix.parts * matrix.padded_width;
    auto weight = [&](int64_t column) {
        return bench_load(dtype, matrix.from, from_row * length + column);
    };
    int shift = 0;
    if (matrix.scaled) {
        float largest = 0;
        for (int64_t i = threadIdx.x; i < length; i += WARP)
            largest = isfinite(weight(i)) ? fmaxf(largest, fabsf((float)weight(i))) : largest;
        frexpf(__uint_as_float(__reduce_max_sync(~0U, __float_as_uint(largest))), &shift);
        shift = TOP_EXPONENT - shift;
    }
    for (int64_t i = threadIdx.x; i < length; i += WARP)
        bench_store(matrix.scaled ? BENCH_F16 : dtype, matrix.to,
                    to_row * padded + i / matrix.width * matrix.padded_width + i % matrix.width,
                    ldexp(weight(i), shift));
    /* Not zero even if halved, which would make NaN of an infinite weight. */
    return matrix.scaled ? fmaxf(ldexpf(1.0F / (float)H_SCALE, -shift), 2 * FLT_TRUE_MIN) : 1;
}

static __global__ void pack_kernel(const __grid_constant__ sweep_packing job) {
    int unit = blockIdx.x, gate = blockIdx.y;
    int from_row = gate * job.hidden + unit, to_row = unit * GATES + gate;
    float input_scale = pack_row(job.dtype, job.input, from_row, to_row);
    float state_scale = pack_row(job.dtype, job.state, from_row, to_row);
    if (threadIdx.x == 0) {
        float share = gate == GATE_CELL ? 1 : 0.5F;
        unit_constants &constants = job.constants[unit];
        constants.input_scale[gate] = share * input_scale;
        constants.state_scale[gate] = share * state_scale;
        constants.bias[gate] = share * (float)(bench_load(job.dtype, job.bias_ih, from_row) +
                                               bench_load(job.dtype, job.bias_hh, from_row));
    }
}

bench_status pack_sweep(bench_case *c, const sweep_packing *job, void *stream) {
    pack_kernel<<<dim3(job->hidden, GATES), WARP, 0, (cudaStream_t)stream>>>(*job);
    return cuda_status(c, cudaGetLastError());
}
