/* The three kernels of gpu-cuda. All keep the functions of some points in a table in shared memory,
 * and never store a term. */
#ifndef SPARSEGRID_GPU_CUDA_H
#define SPARSEGRID_GPU_CUDA_H

#include "common/warp.cuh"
#include "sparsegrid/tile_plan.h"
#include "sparsegrid/walk_plan.h"

struct gpu_limits {
    int multiprocessors, shared_bytes; /* the latter for one block */
};

static __device__ __forceinline__ double canonical_at(const basis *f, bench_dtype dtype,
                                                      const void *x, int64_t point, int dim) {
    int64_t at = point * f->dims + dim;
    return to_canonical(f, dim,
                        dtype == BENCH_F64 ? ((const double *)x)[at] : ((const float *)x)[at]);
}

/* ---- Spread: a block sums one output at one point, a term in each thread ---- */

enum { SPREAD_FACTORS = 6 };

struct spread_term;

struct spread_job {
    basis functions;
    bench_dtype dtype;
    int slots, factors, term_count, rows;
    const spread_term *terms;
    const double *coefficients; /* [output][row] */
    const void *x;
    void *y;
};

struct spread_state {
    spread_job job; /* without its pointers */
    void (*kernel)(spread_job);
    dim3 blocks, threads;
    size_t shared_bytes;
    size_t terms, coefficients; /* offsets in the packed memory */
};

bool spread_fits(const sparsegrid *shape);
bench_status spread_setup(bench_case *c, grid *g, image *packed, spread_state *state);
bench_status spread_run(bench_case *c, const bench_buffers *b, const spread_state *state);

/* ---- The walk: a lane sums the supported terms of its points, for up to four outputs ---- */

struct walk_job;

struct walk_state {
    walk_plan plan;
    void (*kernel)(walk_job);
    unsigned blocks, output_blocks, threads, shared_bytes;
};

/* With `warps` 0, it chooses how many share a point. */
bench_status walk_setup(bench_case *c, grid *g, image *packed, gpu_limits gpu, int warps,
                        walk_state *state);
bench_status walk_run(bench_case *c, const bench_buffers *b, const walk_state *state);

/* ---- Tiles: points by terms times terms by outputs, on the f64 tensor cores ---- */

struct tile_state {
    tile_plan plan;
    size_t counts, first_tiles, places, order; /* the sort's arrays in the workspace */
};

/* Whether this GPU, and the code built for it, has them. */
bench_status has_tensor_cores(bench_case *c, bool *found);
bench_status tiles_setup(bench_case *c, grid *g, image *packed, tile_state *state);
bench_status tiles_run(bench_case *c, const bench_buffers *b, const tile_state *state);

#endif
