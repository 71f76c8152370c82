/* The kernel for few points, where only latency counts. A block takes one output at one point: its
 * threads compute a supported function each, then a term each, and add these up. The table of
 * functions has the rows of walk_plan.h. */
#include "sparsegrid/gpu_cuda.h"

#include <algorithm>

enum { MAX_WARPS = 16, MAX_TABLE_ROWS = 3000, MAX_OUTPUTS = 65535 };

struct alignas(16) spread_term {
    int row; /* of its coefficient; under a local rule, of its block's first */
    uint16_t factors[SPREAD_FACTORS]; /* table rows, filled up with 0 */
};

/* A local function's offset on its level: one digit of a term's place in its block. */
struct alignas(8) digit {
    int offset, radix;
};

static __device__ __forceinline__ void fill_table(const spread_job &job, const basis &f, int thread,
                                                  double *values, digit *digits) {
    if (thread == 0) {
        values[0] = 1;
        digits[0] = {0, 1};
    }
    if (!is_local(&f)) {
        if (thread < f.dims)
            global_values(&f, canonical_at(&f, job.dtype, job.x, blockIdx.x, thread), job.slots,
                          BENCH_F64, values + 1 + thread * job.slots, 1);
        return;
    }
    const int lowest = lowest_level(&f);
    const int first_window = window_on(&f, lowest), window = window_on(&f, lowest + 1);
#pragma unroll 1
    for (int dim = threadIdx.y; dim < f.dims; dim += blockDim.y)
#pragma unroll 1
        for (int slot = threadIdx.x; slot < job.slots; slot += WARP) {
            const double t = canonical_at(&f, job.dtype, job.x, blockIdx.x, dim);
            const int past = slot - first_window, row = 1 + dim * job.slots + slot;
            const int level = past < 0 ? lowest : lowest + 1 + past / window;
            const int offset =
                window_start(&f, level, position_of(t)) + (past < 0 ? slot : past % window);
            digits[row] = {offset, functions_on(&f, level)};
            values[row] = local_value(&f, level, offset, t);
        }
}

/* Each instruction is fetched and waited for, so the rule, and any ORDER but 0, are compiled in. */
template <rule_kind RULE, int ORDER = 0>
static __global__ void __launch_bounds__(MAX_WARPS *WARP)
    spread_kernel(const __grid_constant__ spread_job job) {
    extern __shared__ double values[];
    __shared__ double sums[MAX_WARPS];
    const basis f = {RULE, ORDER ? ORDER : job.functions.order, job.functions.dims,
                     job.functions.depth, job.functions.tables};
    digit *digits = (digit *)(values + 1 + f.dims * job.slots);
    const int thread = threadIdx.y * WARP + threadIdx.x, threads = blockDim.y * WARP;
    const double *coefficients = job.coefficients + (int64_t)blockIdx.y * job.rows;
    /* All of a small grid's cache misses overlap with that on x. */
    spread_term term = job.terms[min(thread, job.term_count - 1)];
    if (4 * thread < job.rows)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(coefficients + 4 * thread));
    fill_table(job, f, thread, values, digits);
    __syncthreads();
    if (threadIdx.y > 0 && job.term_count <= WARP)
        return;
    double sum = 0;
#pragma unroll 1
    for (int at = thread; at < job.term_count; at += threads) {
        const spread_term next = job.terms[min(at + threads, job.term_count - 1)];
        double product = 1;
        int place = 0;
#pragma unroll
        for (int i = 0; i < SPREAD_FACTORS && i < job.factors; i++) {
            product *= values[term.factors[i]];
            if (is_local(&f))
                place = place * digits[term.factors[i]].radix + digits[term.factors[i]].offset;
        }
        sum += product * __ldg(coefficients + term.row + place);
        term = next;
    }
    sum = lanes_sum(sum);
    if (job.term_count > WARP) {
        if (threadIdx.x == 0)
            sums[threadIdx.y] = sum;
        __syncthreads();
        sum = lanes_sum(threadIdx.x < blockDim.y ? sums[threadIdx.x] : 0);
    }
    const int64_t at = (int64_t)blockIdx.x * gridDim.y + blockIdx.y;
    if (thread == 0 && job.dtype == BENCH_F64)
        ((double *)job.y)[at] = sum;
    else if (thread == 0)
        ((float *)job.y)[at] = (float)sum;
}

static auto kernel_for(const basis *f) {
    switch (f->rule) {
    case LEJA:
        return spread_kernel<LEJA>;
    case FOURIER:
        return spread_kernel<FOURIER>;
    case LOCALP:
        return f->order == 1   ? spread_kernel<LOCALP, 1>
               : f->order == 2 ? spread_kernel<LOCALP, 2>
                               : spread_kernel<LOCALP>;
    case SEMI_LOCALP:
        return spread_kernel<SEMI_LOCALP>;
    case WAVELET:
        return f->order == 1 ? spread_kernel<WAVELET, 1> : spread_kernel<WAVELET, 3>;
    default:
        return spread_kernel<CHEBYSHEV>; /* Clenshaw-Curtis has the same polynomials. */
    }
}

static void list_terms(const grid *g, int slots, spread_term *term) {
    const basis *f = &g->shape.functions;
    level_vector v = {f->dims, f->depth};
    int windows[MAX_DIMS], first_rows[MAX_DIMS], offsets[MAX_DIMS] = {0};
    int64_t start = 0;
    do {
        for (int dim = 0; dim < f->dims; dim++) {
            windows[dim] = window_on(f, v.level[dim]);
            first_rows[dim] = 1 + dim * slots + slots_below(f, v.level[dim]);
        }
        int64_t row = start;
        do {
            term->row = (int)(is_local(f) ? start : row++);
            for (int dim = 0, count = 0; dim < f->dims; dim++)
                if (v.level[dim] >= lowest_level(f))
                    term->factors[count++] = (uint16_t)(first_rows[dim] + offsets[dim]);
            term++;
        } while (next_offsets(offsets, windows, f->dims));
        start += block_size(g, v.level, f->dims, NULL);
    } while (next_levels(&v));
}

static int64_t table_rows(const basis *f) {
    return 1 + (int64_t)f->dims * slots_below(f, f->depth + 1);
}

bool spread_fits(const sparsegrid *shape) {
    return most_factors(&shape->functions) <= SPREAD_FACTORS &&
           table_rows(&shape->functions) <= MAX_TABLE_ROWS && shape->outputs <= MAX_OUTPUTS &&
           shape->batch <= INT32_MAX;
}

bench_status spread_setup(bench_case *c, grid *g, image *packed, spread_state *state) {
    const sparsegrid *shape = &g->shape;
    const basis *f = &shape->functions;
    const int count = (int)shape->supported_terms, slots = slots_below(f, f->depth + 1);
    const int64_t warps =
        std::max(ceil_div(count, WARP), ceil_div(f->dims, is_local(f) ? 1 : WARP));
    *state = {.job = {*f, shape->dtype, slots, most_factors(f), count, (int)g->terms},
              .kernel = kernel_for(f),
              .blocks = dim3((unsigned)shape->batch, shape->outputs),
              .threads = dim3(WARP, (unsigned)smaller(warps, MAX_WARPS)),
              .shared_bytes = table_rows(f) * (sizeof(double) + sizeof(digit))};
    spread_term *terms = NULL;
    GRID_ALLOCATE(c, g, terms, count);
    list_terms(g, slots, terms);
    state->terms = image_add(packed, terms, count, sizeof *terms);
    packing layout = {BENCH_F64, 1, g->terms};
    return image_store(c, g, packed, &layout, upload_to_gpu, &state->coefficients);
}

bench_status spread_run(bench_case *c, const bench_buffers *b, const spread_state *state) {
    spread_job job = state->job;
    job.functions.tables = (const double *)b->packed;
    job.terms = (const spread_term *)packed_at(b, state->terms);
    job.coefficients = (const double *)packed_at(b, state->coefficients);
    job.x = b->data[TENSOR_X];
    job.y = b->data[TENSOR_Y];
    void *arguments[] = {&job};
    return cuda_status(c, cudaLaunchKernel(state->kernel, state->blocks, state->threads, arguments,
                                           state->shared_bytes, (cudaStream_t)b->stream));
}
