/* gpu-cuda's two kernels for Hopper's tensor cores, and what they share. Either reads x and writes
 * y in NCHW, once, and adds the bias. */
#ifndef CONV_KERNELS_CUH
#define CONV_KERNELS_CUH

#include "common/hopper.cuh"
#include "conv/tile_plan.h"

/* The kernels take w packed: rounded to TF32 and filled up with zeros, as
 * [bank][step][tap][half][filter][4 channels]. */
constexpr int HALF_BYTES = PLACE_BYTES / 2, TAP_BYTES = BANK_BYTES / TAPS;

typedef struct {
    const float *x, *w, *bias; /* bias may be NULL */
    float *y;
} conv_tensors;

/* For any size. */
bench_status tiles_run(bench_case *c, const tile_plan *plan, conv_tensors tensors,
                       cudaStream_t stream);

/* For large images of few channels, whose rows the copy engine can read. */
bool patches_suit(const conv *shape, int processors);
bench_status patches_run(bench_case *c, const conv *shape, int processors, conv_tensors tensors,
                         cudaStream_t stream);

constexpr uint32_t TF32_BITS = ~0x1fffU;

/* Tensor cores drop the last 13 bits. Half a unit more makes that a rounding to nearest, and is
 * left out where it would reach infinity or spoil a NaN. */
HOPPER_INLINE float round_tf32(float value) {
    return fabsf(value) < 0x1.ffcp127f ? __uint_as_float(__float_as_uint(value) + 0x1000) : value;
}

/* The first tap of one bank and step in shared memory, as either operand of a wgmma. */
HOPPER_INLINE uint64_t weights_descriptor(uint32_t address) {
    return wgmma_descriptor<16>(address, 8 * HALF_BYTES, TAP_BYTES / 2);
}

/* A position in a ring of stages. */
struct ring {
    int stage;
    uint32_t parity;

    __device__ void advance(int by, int stages) {
        stage += by;
        if (stage >= stages) {
            stage -= stages;
            parity ^= 1;
        }
    }
};

/* A warp's number, in a way that tells the compiler that all its lanes agree. */
HOPPER_INLINE int warp_number(void) {
    return __shfl_sync(~0U, threadIdx.x / WARP, 0);
}

#endif
