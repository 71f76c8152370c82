#include "conv/bias.h"

#include "common/cuda_try.h"
#include "common/warp.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

enum { THREADS = 256, PACKET_BYTES = 16, PIECE = 2048, ROW_LANES = 32, MAX_SLICES = 256 };

/* In either layout, y in memory is [rows][channels][run]. */
struct y_view {
    int64_t rows, channels, run;
};

static y_view view_of(const conv *shape) {
    int64_t pixels = shape->out_height * shape->out_width;
    return shape->layout == NCHW ? y_view{shape->batch, shape->out_channels, pixels}
                                 : y_view{shape->batch * pixels, shape->out_channels, 1};
}

template <typename T> struct alignas(PACKET_BYTES) packet {
    static constexpr int SIZE = PACKET_BYTES / sizeof(T);
    T element[SIZE];
};

template <typename T>
static __global__ void add_kernel(y_view view, T *__restrict__ y, const T *__restrict__ bias) {
    int64_t first = ((int64_t)blockIdx.x * THREADS + threadIdx.x) * packet<T>::SIZE;
    int64_t left = view.rows * view.channels * view.run - first;
    int64_t along = first % view.run, channel = first / view.run % view.channels;
    auto add_next = [&](T &value) {
        value = (float)value + (float)bias[channel];
        if (++along == view.run) {
            along = 0;
            channel = channel + 1 == view.channels ? 0 : channel + 1;
        }
    };
    if (left < packet<T>::SIZE) {
        for (int64_t i = 0; i < left; i++)
            add_next(y[first + i]);
        return;
    }
    packet<T> values = *(packet<T> *)(y + first);
#pragma unroll
    for (T &value : values.element)
        add_next(value);
    *(packet<T> *)(y + first) = values;
}

template <typename T> static void add(y_view view, const bench_buffers *b) {
    int64_t blocks = ceil_div(view.rows * view.channels * view.run, THREADS * packet<T>::SIZE);
    add_kernel<<<(unsigned)blocks, THREADS, 0, (cudaStream_t)b->stream>>>(
        view, (T *)b->data[TENSOR_Y], (const T *)b->data[TENSOR_BIAS]);
}

/* A warp sums one piece of a run. The sums are [row, piece][channel]. */
template <typename T>
static __global__ void sum_runs_kernel(y_view view, const T *__restrict__ y, float *sums) {
    int64_t at = ((int64_t)blockIdx.x * THREADS + threadIdx.x) / WARP;
    int64_t pieces = ceil_div(view.run, PIECE), row = at / view.channels / pieces;
    if (row >= view.rows)
        return;
    int64_t first = at / view.channels % pieces * PIECE;
    y += (row * view.channels + at % view.channels) * view.run + first;
    int length = (int)smaller(PIECE, view.run - first);
    float sum = 0;
#pragma unroll 8
    for (int i = threadIdx.x % WARP; i < length; i += WARP)
        sum += (float)y[i];
    sum = lanes_sum(sum);
    if (threadIdx.x % WARP == 0)
        sums[at] = sum;
}

/* Sums the rows of a matrix down to gridDim.y rows. A block takes WARP columns. */
template <typename From, typename To>
static __global__ void __launch_bounds__(WARP *ROW_LANES)
    sum_rows_kernel(const From *__restrict__ from, int64_t rows, int64_t columns, To *to) {
    __shared__ float tile[ROW_LANES][WARP + 1];
    int64_t first = (int64_t)blockIdx.x * WARP, step = (int64_t)gridDim.y * ROW_LANES;
    float sum = 0;
    if (first + threadIdx.x < columns)
#pragma unroll 8
        for (int64_t row = blockIdx.y * ROW_LANES + threadIdx.y; row < rows; row += step)
            sum += (float)from[row * columns + first + threadIdx.x];
    tile[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    sum = lanes_sum(tile[threadIdx.x][threadIdx.y]);
    if (threadIdx.x == 0 && first + threadIdx.y < columns)
        to[blockIdx.y * columns + first + threadIdx.y] = sum;
}

/* The rows that the first of the two steps leaves. */
static int64_t partial_rows(y_view view) {
    return view.run > 1 ? view.rows * ceil_div(view.run, PIECE)
                        : smaller(ceil_div(view.rows, 16 * ROW_LANES), MAX_SLICES);
}

template <typename T> static void sum_channels(y_view view, const bench_buffers *b) {
    auto stream = (cudaStream_t)b->stream;
    auto y = (const T *)b->data[TENSOR_Y];
    auto partial = (float *)b->workspace;
    int64_t rows = partial_rows(view);
    unsigned across = (unsigned)ceil_div(view.channels, WARP);
    dim3 block(WARP, ROW_LANES);
    if (view.run > 1)
        sum_runs_kernel<<<(unsigned)ceil_div(rows * view.channels * WARP, THREADS), THREADS, 0,
                          stream>>>(view, y, partial);
    else
        sum_rows_kernel<<<dim3(across, (unsigned)rows), block, 0, stream>>>(y, view.rows,
                                                                            view.channels, partial);
    sum_rows_kernel<<<across, block, 0, stream>>>(partial, rows, view.channels,
                                                  (T *)b->data[TENSOR_BIAS]);
}

#define FOR_DTYPE(dtype, function)                                                                 \
    ((dtype) == BENCH_F16    ? function<__half>                                                    \
     : (dtype) == BENCH_BF16 ? function<__nv_bfloat16>                                             \
                             : function<float>)

bench_status bias_add(bench_case *c, const bench_buffers *b, const conv *shape) {
    FOR_DTYPE(shape->dtype, add)(view_of(shape), b);
    return cuda_status(c, cudaGetLastError());
}

bench_status bias_gradient(bench_case *c, const bench_buffers *b, const conv *shape) {
    FOR_DTYPE(shape->dtype, sum_channels)(view_of(shape), b);
    return cuda_status(c, cudaGetLastError());
}

int64_t bias_gradient_workspace(const conv *shape) {
    return partial_rows(view_of(shape)) * shape->out_channels * (int64_t)sizeof(float);
}
