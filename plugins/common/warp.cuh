/* What the threads of a warp do together. */
#ifndef COMMON_WARP_CUH
#define COMMON_WARP_CUH

constexpr int WARP = 32;

/* Over groups of `lanes` neighbours, a power of two. Unless it is 1, the whole warp must call. */
template <typename T> static __device__ __forceinline__ T lanes_sum(T value, int lanes = WARP) {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

static __device__ __forceinline__ float lanes_max(float value, int lanes = WARP) {
    for (int distance = lanes / 2; distance > 0; distance /= 2)
        value = fmaxf(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}

#endif
