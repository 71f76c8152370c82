/* The reference matrix product on the GPU: float64 multiply-adds, and no library. */
#include "common/reference.h"
#include "common/warp.cuh"

/* A warp computes a square of SIDE from patches, which are laid out as mma.m16n8k4 has them: a
 * lane holds two neighbouring sums in each of two rows, HALF_PATCH apart. */
constexpr int SIDE = 32, PATCH_ROWS = 16, PATCH_COLUMNS = 8, PATCH_DEPTH = 4, HALF_PATCH = 8;
constexpr int WARPS_DOWN = 4, WARPS_ACROSS = 2, THREADS = WARP * WARPS_DOWN * WARPS_ACROSS;
constexpr int TILE_ROWS = SIDE * WARPS_DOWN, TILE_COLUMNS = SIDE * WARPS_ACROSS, DEPTH = 16;

/* Indexed [k][row]. With the padding, any 4 x 4 of it lies in different banks. */
template <int ROWS> using tile = double[DEPTH][ROWS + 4];

/* A thread's share of a tile: at one k, every PASS_ROWS-th row. */
constexpr int PASS_ROWS = THREADS / DEPTH;
template <int ROWS> struct share {
    int row, step;
    double values[ROWS / PASS_ROWS];
};

/* From `source`, whose columns run along k, with zeros past its ends. The loads overlap only if no
 * branch and no store comes between them. */
template <int ROWS>
static __device__ __forceinline__ share<ROWS> load_share(matrix source, int64_t rows,
                                                         int64_t depth) {
    bool k_is_contiguous = source.column_stride == 1;
    int at = threadIdx.x;
    share<ROWS> mine = {k_is_contiguous ? at / 4 % 4 + at / (4 * DEPTH) * 4 : at % PASS_ROWS,
                        k_is_contiguous ? at % 4 + at / 16 % (DEPTH / 4) * 4 : at / PASS_ROWS};
    int rows_left = mine.step < depth ? (int)smaller(rows, ROWS) - mine.row : 0;
    const matrix first = matrix_from(source, 0, mine.row, mine.step);
#pragma unroll
    for (int below = 0; below < ROWS; below += PASS_ROWS) {
        bool inside = below < rows_left;
        double value = matrix_at(inside ? matrix_from(first, 0, below, 0) : source, 0, 0);
        mine.values[below / PASS_ROWS] = inside ? value : 0;
    }
    return mine;
}

template <int ROWS>
static __device__ __forceinline__ void store_share(const share<ROWS> &mine, tile<ROWS> &to) {
#pragma unroll
    for (int below = 0; below < ROWS; below += PASS_ROWS)
        to[mine.step][mine.row + below] = mine.values[below / PASS_ROWS];
}

static __device__ __forceinline__ void add_patch(double (&sums)[4], const tile<TILE_ROWS> &a,
                                                 const tile<TILE_COLUMNS> &b, int row, int column,
                                                 int step) {
    int group = threadIdx.x % WARP / 4, member = threadIdx.x % 4;
#if __CUDA_ARCH__ >= 900
    /* The same IEEE multiply-adds, at twice the rate. */
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 "
                 "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
                 : "d"(a[step + member][row + group]),
                   "d"(a[step + member][row + group + HALF_PATCH]),
                   "d"(b[step + member][column + group]));
#else
#pragma unroll
    for (int k = step; k < step + PATCH_DEPTH; k++)
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i] += a[k][row + group + i / 2 * HALF_PATCH] * b[k][column + 2 * member + i % 2];
#endif
}

template <bench_dtype DTYPE>
static __global__ void __launch_bounds__(THREADS, 2)
    reference_gemm_kernel(const __grid_constant__ reference_product job, int64_t row_tiles,
                          int64_t column_tiles) {
    enum { ACROSS = SIDE / PATCH_COLUMNS, PATCHES = SIDE / PATCH_ROWS * ACROSS };
    __shared__ tile<TILE_ROWS> a_tile;
    __shared__ tile<TILE_COLUMNS> b_tile;
    int64_t first_row = blockIdx.x % row_tiles * TILE_ROWS;
    int64_t first_column = blockIdx.x / row_tiles % column_tiles * TILE_COLUMNS;
    int64_t batch = blockIdx.x / row_tiles / column_tiles;
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    auto row_of = [=](int patch) { return warp % WARPS_DOWN * SIDE + patch / ACROSS * PATCH_ROWS; };
    auto column_of = [=](int patch) {
        return warp / WARPS_DOWN * SIDE + patch % ACROSS * PATCH_COLUMNS;
    };
    matrix a = job.a, b = job.b;
    /* As a constant, it spares every load the choice. */
    a.dtype = b.dtype = DTYPE;
    double sums[PATCHES][4] = {};
    for (int64_t first = 0; first < job.k; first += DEPTH) {
        auto of_a = load_share<TILE_ROWS>(matrix_from(a, batch, first_row, first),
                                          job.m - first_row, job.k - first);
        auto of_b =
            load_share<TILE_COLUMNS>(matrix_transposed(matrix_from(b, batch, first, first_column)),
                                     job.n - first_column, job.k - first);
        __syncthreads();
        store_share(of_a, a_tile);
        store_share(of_b, b_tile);
        __syncthreads();
#pragma unroll
        for (int step = 0; step < DEPTH; step += PATCH_DEPTH)
#pragma unroll
            for (int patch = 0; patch < PATCHES; patch++)
                add_patch(sums[patch], a_tile, b_tile, row_of(patch), column_of(patch), step);
    }
#pragma unroll
    for (int patch = 0; patch < PATCHES; patch++)
#pragma unroll
        for (int i = 0; i < 4; i++) {
            int64_t row = first_row + row_of(patch) + lane / 4 + i / 2 * HALF_PATCH,
                    column = first_column + column_of(patch) + lane % 4 * 2 + i % 2;
            if (row < job.m && column < job.n)
                job.product[(batch * job.m + row) * job.n + column] = sums[patch][i];
        }
}

bench_status reference_gemm(bench_case *c, const bench_buffers *b, const reference_product *job) {
    bench_dtype dtype = job->a.dtype;
    if (dtype != job->b.dtype || dtype > BENCH_I8)
        return bench_error(c, "reference_gemm needs two matrices of one dtype, a float or i8");
    auto kernel = dtype == BENCH_F64    ? reference_gemm_kernel<BENCH_F64>
                  : dtype == BENCH_F16  ? reference_gemm_kernel<BENCH_F16>
                  : dtype == BENCH_BF16 ? reference_gemm_kernel<BENCH_BF16>
                  : dtype == BENCH_FP8  ? reference_gemm_kernel<BENCH_FP8>
                  : dtype == BENCH_I8   ? reference_gemm_kernel<BENCH_I8>
                                        : reference_gemm_kernel<BENCH_F32>;
    int64_t row_tiles = (job->m + TILE_ROWS - 1) / TILE_ROWS,
            column_tiles = (job->n + TILE_COLUMNS - 1) / TILE_COLUMNS;
    kernel<<<(unsigned)(job->batches * row_tiles * column_tiles), THREADS, 0,
             (cudaStream_t)b->stream>>>(*job, row_tiles, column_tiles);
    return cuda_status(c, cudaGetLastError());
}
