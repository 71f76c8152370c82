/* Regions of c on the f64 tensor cores. Products of floats are exact there and nothing overflows,
 * so this is right for any input. */
#include "matmul/gpu_cuda.cuh"

/* Each warp computes a square of the region, from products of 16 x 8 by 8 x 8. */
constexpr int SQUARE = 32, SQUARES_ACROSS = REGION_COLUMNS / SQUARE, DOWN = SQUARE / 16,
              ACROSS = SQUARE / 8;
constexpr int THREADS = REGION_ROWS / SQUARE * SQUARES_ACROSS * WARP, RESIDENT_BLOCKS = 2;
/* The padding of a line spreads 4 elements of each of 4 lines over all banks. */
constexpr int DEPTH = 16, LINE = DEPTH + 4, PASS_VECTORS = THREADS / DEPTH;

/* A thread's part in moving VECTORS vectors to shared memory, DEPTH elements of each at a time. */
template <int VECTORS> struct feeder {
    const operand &side;
    const float *from;
    int line, step, vectors_left;
    float values[VECTORS / PASS_VECTORS];

    __device__ feeder(const operand &source, int64_t k, int64_t batch, int64_t first)
        : side(source) {
        unsigned thread = threadIdx.x;
        line = side.k_contiguous ? thread / DEPTH : thread / 4 % PASS_VECTORS;
        step = side.k_contiguous ? thread % DEPTH : thread % 4 + thread / (4 * PASS_VECTORS) * 4;
        vectors_left = (int)smaller(side.vectors - first - line, VECTORS);
        from = element_of(side, k, batch, first + line, step);
    }

    __device__ void fetch(int64_t k, int64_t steps_left) {
        int64_t stride = PASS_VECTORS * (side.k_contiguous ? k : 1);
        int left = step < steps_left ? vectors_left : 0;
#pragma unroll
        for (int pass = 0; pass < VECTORS / PASS_VECTORS; pass++)
            values[pass] = pass * PASS_VECTORS < left ? __ldg(from + pass * stride) : 0;
        from += DEPTH * (side.k_contiguous ? 1 : side.vectors);
    }

    __device__ void deliver(double (*lines)[LINE]) const {
#pragma unroll
        for (int pass = 0; pass < VECTORS / PASS_VECTORS; pass++)
            lines[line + pass * PASS_VECTORS][step] = values[pass];
    }
};

/* `a` and `b` start at this thread's first line. */
HOPPER_INLINE void multiply(double (&sums)[DOWN][ACROSS][4], const double (*a)[LINE],
                            const double (*b)[LINE], int step) {
#pragma unroll
    for (int i = 0; i < DOWN; i++)
#pragma unroll
        for (int j = 0; j < ACROSS; j++) {
            double(&sum)[4] = sums[i][j];
            asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64"
                " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3])
                : "d"(a[16 * i][step]), "d"(a[16 * i + 8][step]), "d"(a[16 * i][step + 4]),
                  "d"(a[16 * i + 8][step + 4]), "d"(b[8 * j][step]), "d"(b[8 * j][step + 4]));
        }
}

HOPPER_INLINE void store_square(const product_job &job, const double (&sums)[DOWN][ACROSS][4],
                                int64_t batch, int64_t first_row, int64_t first_column) {
    matmul shape = job.shape;
    /* As a constant, it spares every load of the bias the choice. */
    shape.out_dtype = BENCH_F32;
#pragma unroll
    for (int i = 0; i < DOWN; i++)
#pragma unroll
        for (int j = 0; j < ACROSS; j++)
#pragma unroll
            for (int corner = 0; corner < 4; corner++) {
                int64_t row = first_row + 16 * i + corner / 2 * 8;
                int64_t column = first_column + 8 * j + corner % 2;
                if (row < shape.m && column < shape.n)
                    job.c[(batch * shape.m + row) * shape.n + column] =
                        (float)matmul_finish(&shape, job.bias, column, sums[i][j][corner]);
            }
}

HOPPER_INLINE void compute_region(const product_job &job, int64_t region) {
    __shared__ double a_lines[REGION_ROWS][LINE], b_lines[REGION_COLUMNS][LINE];
    const int64_t k = job.shape.k, down = regions_down(job.shape);
    const int64_t across = regions_across(job.shape), batch = region / across / down;
    const int64_t row = region / across % down * REGION_ROWS;
    const int64_t column = region % across * REGION_COLUMNS;
    const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const int top = warp / SQUARES_ACROSS * SQUARE, left = warp % SQUARES_ACROSS * SQUARE;
    feeder<REGION_ROWS> a(job.a, k, batch, row);
    feeder<REGION_COLUMNS> b(job.b, k, batch, column);
    double sums[DOWN][ACROSS][4] = {};
    a.fetch(k, k);
    b.fetch(k, k);
    for (int64_t steps_left = k; steps_left > 0; steps_left -= DEPTH) {
        a.deliver(a_lines);
        b.deliver(b_lines);
        __syncthreads();
        a.fetch(k, steps_left - DEPTH);
        b.fetch(k, steps_left - DEPTH);
#pragma unroll 1
        for (int step = 0; step < DEPTH; step += 8)
            multiply(sums, a_lines + top + lane / 4, b_lines + left + lane / 4, step + lane % 4);
        __syncthreads();
    }
    store_square(job, sums, batch, row + top + lane / 4, column + left + lane % 4 * 2);
}

static __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    f64_product_kernel(const __grid_constant__ product_job job) {
    int64_t count = job.doubtful ? *job.doubtful_count : region_count(job.shape);
    for (int64_t i = blockIdx.x; i < count; i += gridDim.x)
        compute_region(job, job.doubtful ? job.doubtful[i] : i);
}

bench_status f64_product(bench_case *c, const product_job &job, int multiprocessors,
                         cudaStream_t stream) {
    int64_t blocks = smaller(region_count(job.shape), RESIDENT_BLOCKS * multiprocessors);
    f64_product_kernel<<<(unsigned)blocks, THREADS, 0, stream>>>(job);
    return cuda_status(c, cudaGetLastError());
}
