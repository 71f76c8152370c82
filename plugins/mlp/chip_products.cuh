/* Small matrix products within one block's shared memory, in f32. They are built for latency: a
 * sum is split among neighbouring lanes, so that many threads each have little to do. */
#ifndef MLP_CHIP_PRODUCTS_CUH
#define MLP_CHIP_PRODUCTS_CUH

#include "common/hopper.cuh"

#define CHIP_CONSTEXPR static constexpr __host__ __device__

constexpr int BLOCK_THREADS = 512, BLOCK_WARPS = BLOCK_THREADS / WARP, QUAD = 4;

/* Rows of floats in shared memory. They start on 16 bytes, and are padded with zeros. */
typedef struct {
    int first, stride;
} chip_matrix;

HOPPER_INLINE float *chip_at(int position) {
    extern __shared__ __align__(16) float chip[];
    return chip + position;
}

HOPPER_INLINE float *chip_at(chip_matrix matrix, int row, int column) {
    return chip_at(matrix.first + row * matrix.stride + column);
}

/* Neighbours that are aligned to their total size, and so move in one instruction. */
template <int COUNT> struct alignas(COUNT * sizeof(float)) floats { float at[COUNT]; };

template <int COUNT> HOPPER_INLINE floats<COUNT> &floats_at(float *first) {
    return *(floats<COUNT> *)first;
}

/* A product's result is cut into tiles of rows x columns. `split` lanes share the sums of a tile,
 * and each takes `terms` terms at a time. They lie `spacing` apart: the lanes between have the next
 * tiles, and read in part the same values. All are powers of two. `unroll` is for the loop over
 * terms. */
typedef struct {
    int rows, columns, split, terms, spacing, unroll;
} tile_shape;

typedef struct {
    int tiles, across, depth;
    unsigned reciprocal; /* 2^31 / across, rounded up */
    int first_thread;    /* products that run side by side start on different warps */
    int next_thread;
} tiling;

/* As ceil_div, for plans that the compiler works out. */
CHIP_CONSTEXPR int64_t groups_of(int64_t size, int64_t count) {
    return (count + size - 1) / size;
}

CHIP_CONSTEXPR tiling tiling_of(tile_shape shape, int rows, int columns, int depth,
                                int first_thread) {
    int64_t across = groups_of(shape.columns, columns),
            tiles = groups_of(shape.rows, rows) * across;
    int64_t warps = groups_of(WARP, tiles * shape.split);
    return {(int)tiles,   (int)across,
            depth,        (unsigned)groups_of(across, 1LL << 31),
            first_thread, (int)((first_thread + warps * WARP) % BLOCK_THREADS)};
}

/* Adds up the sums of SPLIT lanes. Each lane ends with its share of them at the front. */
template <int SPLIT, int SPACING, int COUNT>
HOPPER_INLINE void add_across_lanes(float *sums, int part) {
    if constexpr (SPLIT > 1) {
        bool upper = part & SPLIT / 2;
#pragma unroll
        for (int i = 0; i < COUNT / 2; i++) {
            float low = sums[i], high = sums[i + COUNT / 2];
            sums[i] = (upper ? high : low) +
                      __shfl_xor_sync(~0U, upper ? low : high, SPLIT / 2 * SPACING);
        }
        add_across_lanes<SPLIT / 2, SPACING, COUNT / 2>(sums, part);
    }
}

/* Which way the summed index k runs through an operand. */
enum k_direction { K_ALONG_ROWS, K_DOWN_COLUMNS };

/* TERMS factors for each of a tile's COUNT rows or columns. */
template <k_direction DIRECTION, int COUNT, int TERMS> struct tile_factors {
    static constexpr bool ALONG = DIRECTION == K_ALONG_ROWS;
    static constexpr int LINES = ALONG ? COUNT : TERMS, LENGTH = ALONG ? TERMS : COUNT;
    floats<LENGTH> lines[LINES];

    __device__ tile_factors(chip_matrix matrix, int first, int k, int k_step) {
#pragma unroll
        for (int i = 0; i < LINES; i++)
            lines[i] = floats_at<LENGTH>(ALONG ? chip_at(matrix, first + i, k)
                                               : chip_at(matrix, k + i * k_step, first));
    }

    __device__ float at(int index, int term) const {
        return ALONG ? lines[index].at[term] : lines[term].at[index];
    }
};

/* One lane's part of a tile. With k down both operands, the depth is a multiple of split x terms.
 */
template <tile_shape S, k_direction A, k_direction B>
HOPPER_INLINE void sum_tile(chip_matrix a, chip_matrix b, int row, int column, int depth, int part,
                            float *sums) {
    /* Lanes that read neighbouring rows, or neighbouring quads of a row, use different banks. */
    constexpr bool BY_TURNS = A == K_DOWN_COLUMNS && B == K_DOWN_COLUMNS;
    constexpr int K_STEP = BY_TURNS ? S.split : 1, ROUND = S.split * S.terms;
#pragma unroll S.unroll
    for (int first = 0; first < depth; first += ROUND) {
        int k = first + (BY_TURNS ? part : part * S.terms);
        if (!BY_TURNS && S.split > 1 && k >= depth)
            break;
        const tile_factors<A, S.rows, S.terms> left(a, row, k, K_STEP);
        const tile_factors<B, S.columns, S.terms> right(b, column, k, K_STEP);
#pragma unroll
        for (int term = 0; term < S.terms; term++)
#pragma unroll
            for (int i = 0; i < S.rows * S.columns; i++)
                sums[i] += left.at(i / S.columns, term) * right.at(i % S.columns, term);
    }
}

/* Sums a(i, k) b(j, k) over k, and calls finish(i, j, sums) with some neighbours of a row. */
template <tile_shape S, k_direction A, k_direction B, typename Finish>
HOPPER_INLINE void multiply_on_chip(const tiling &t, chip_matrix a, chip_matrix b, Finish finish) {
    constexpr int TILE = S.rows * S.columns, SHARE = TILE / S.split;
    constexpr int RUN = SHARE < S.columns ? SHARE : S.columns;
    constexpr int PER_WARP = WARP / S.split, PER_BLOCK = BLOCK_WARPS * PER_WARP;
    unsigned thread = (threadIdx.x - t.first_thread) % BLOCK_THREADS;
    int part = (int)(threadIdx.x / S.spacing % S.split);
    int own_tile = (int)(thread / (S.spacing * S.split) * S.spacing + thread % S.spacing);
#pragma unroll 1
    for (int done = 0; done < t.tiles; done += PER_BLOCK) {
        /* Warps stay whole: their spare lanes repeat the last tile. */
        if (done + (int)(thread / WARP) * PER_WARP >= t.tiles)
            break;
        int tile = min(done + own_tile, t.tiles - 1), down = (int)__umulhi(2 * tile, t.reciprocal);
        int row = down * S.rows, column = (tile - down * t.across) * S.columns;
        float sums[TILE] = {};
        sum_tile<S, A, B>(a, b, row, column, t.depth, part, sums);
        add_across_lanes<S.split, S.spacing, TILE>(sums, part);
#pragma unroll
        for (int first = 0; first < SHARE && done + own_tile < t.tiles; first += RUN) {
            floats<RUN> run;
#pragma unroll
            for (int i = 0; i < RUN; i++)
                run.at[i] = sums[first + i];
            unsigned place = part * SHARE + first;
            finish(row + (int)(place / S.columns), column + (int)(place % S.columns), run);
        }
    }
}

#endif
