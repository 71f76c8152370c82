/* c from the bricks: low x high + high x low + high x high, on tensor cores.
 *
 * Tensor cores truncate their sums. So each chunk starts from zero, takes its small products first,
 * and is then added to the total by ordinary, rounded additions.
 *
 * In each block one thread streams bricks through a ring of slots. Two warpgroups consume them,
 * each for half the rows of a tile, and one multiplies while the other adds. */
#include "matmul/gpu_cuda.cuh"

constexpr int CONSUMERS = PANEL / REGION_ROWS, THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS;
constexpr int CONSUMER_WARPS = CONSUMERS * WARPGROUP_THREADS / WARP;
constexpr int STEP_BYTES = 32, STEPS = LINE_BYTES / STEP_BYTES;
constexpr int SUMS = REGION_ROWS * REGION_COLUMNS / WARPGROUP_THREADS;

/* A tile is a panel of a by WIDE panels of b, or by one. Tiles go down a band and then across, so
 * that those at work together share panels in L2. */
constexpr int WIDE = 2, BAND = 16;

/* Shared memory has each warp's rows on their way to c, the slots, and two barriers for each. */
constexpr int STAGED_ROWS = 8, SLOTS = 6, BARRIER_BYTES = 8;
using staged_row = float[PANEL + 8];
constexpr int STAGED_BYTES = CONSUMER_WARPS * STAGED_ROWS * sizeof(staged_row);
constexpr int SHARED_BYTES = STAGED_BYTES + SLOTS * (BRICK_BYTES + 2 * BARRIER_BYTES);
constexpr int SWIZZLE_ALIGNMENT = 8 * LINE_BYTES;
static_assert(STAGED_BYTES % SWIZZLE_ALIGNMENT == 0 && SHARED_BYTES <= HOPPER_SHARED_BYTES);

struct ring {
    uint32_t start, slot, parity;

    __device__ uint32_t brick() const {
        return start + slot * BRICK_BYTES;
    }
    __device__ uint32_t filled() const {
        return start + SLOTS * BRICK_BYTES + slot * BARRIER_BYTES;
    }
    __device__ uint32_t emptied() const {
        return filled() + SLOTS * BARRIER_BYTES;
    }
    __device__ void advance() {
        slot = slot + 1 == SLOTS ? 0 : slot + 1;
        parity ^= slot == 0;
    }
};

/* First come `kept` wide tiles, then the other wide ones in halves, which evens out the blocks'
 * shares, then the tiles of an odd last panel of b. */
struct schedule {
    int kept, wide, tiles;
};

struct tile {
    int batch, a_panel, b_panel;
};

static schedule schedule_for(const product_job &job, int blocks) {
    int down = (int)job.shape.batch * job.a.panels;
    int wide = job.b.panels / WIDE * down, odd = job.b.panels % WIDE * down, spare = wide % blocks;
    bool halving_gains = WIDE * spare + odd <= blocks || spare + odd > blocks;
    int halved = halving_gains ? spare : 0;
    return {wide - halved, wide, wide + halved + odd};
}

HOPPER_INLINE tile tile_at(const product_job &job, const schedule &plan, int number) {
    int down = job.a.panels, across = job.b.panels / WIDE;
    int odd = number - plan.wide - (plan.wide - plan.kept), halves = max(number - plan.kept, 0);
    if (odd >= 0)
        return {odd / down, odd % down, job.b.panels - 1};
    number = min(number, plan.kept) + halves / WIDE;
    int batch = number / (down * across), within = number % (down * across);
    int top = within / (BAND * across) * BAND, height = min(down - top, BAND);
    within -= top * across;
    return {batch, top + within % height, within / height * WIDE + halves % WIDE};
}

HOPPER_INLINE int64_t panel_number(const operand &side, int batch, int panel) {
    return batch * side.panels + panel;
}

HOPPER_INLINE void produce(const product_job &job, const schedule &plan, ring slots) {
    auto load = [&](const char *brick) {
        mbarrier_wait(slots.emptied(), slots.parity ^ 1);
        mbarrier_arrive_expect(slots.filled(), BRICK_BYTES);
        bulk_load(slots.brick(), brick, BRICK_BYTES, slots.filled());
        slots.advance();
    };
    const int64_t panel_bytes = (int64_t)job.chunks * BRICK_BYTES;
    for (int number = blockIdx.x; number < plan.tiles; number += gridDim.x) {
        const tile at = tile_at(job, plan, number);
        const char *a = job.a.bricks + panel_number(job.a, at.batch, at.a_panel) * panel_bytes;
        const char *b = job.b.bricks + panel_number(job.b, at.batch, at.b_panel) * panel_bytes;
#pragma unroll 1
        for (int chunk = 0; chunk < job.chunks; chunk++, a += BRICK_BYTES, b += BRICK_BYTES) {
            load(a);
            load(b);
            if (number < plan.kept)
                load(b + panel_bytes);
        }
    }
}

/* A warp's 16 lines of half a brick of a. */
HOPPER_INLINE void load_fragments(uint32_t (&fragments)[STEPS][4], uint32_t half_brick) {
    uint32_t lane = threadIdx.x % WARP, line = threadIdx.x / WARP * 16 + lane % 16;
    uint32_t first = half_brick + swizzled<LINE_BYTES>(line * LINE_BYTES + lane / 16 * 16);
#pragma unroll
    for (int step = 0; step < STEPS; step++)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(fragments[step][0]), "=r"(fragments[step][1]), "=r"(fragments[step][2]),
                       "=r"(fragments[step][3])
                     : "r"(first ^ step * STEP_BYTES)
                     : "memory");
}

HOPPER_INLINE void multiply(float (&sums)[SUMS], const uint32_t (&a)[STEPS][4], uint32_t b,
                            bool from_zero) {
#pragma unroll
    for (int step = 0; step < STEPS; step++)
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %69, 0;"
                     "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16"
                     " {" WGMMA_TEXT_64 "}, {%64,%65,%66,%67}, %68, p, 1, 1, 0; }"
                     : WGMMA_SUMS_64(sums, 0)
                     : "r"(a[step][0]), "r"(a[step][1]), "r"(a[step][2]), "r"(a[step][3]),
                       "l"(wgmma_descriptor<LINE_BYTES>(b) + step * STEP_BYTES / 16),
                       "r"((uint32_t)(step > 0 || !from_zero)));
}

HOPPER_INLINE bool whole_warpgroup(int consumer, bool vote) {
    uint32_t all;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.and.pred p, %2, %3, p;"
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(all)
                 : "r"((uint32_t)vote), "r"(1 + consumer), "n"(WARPGROUP_THREADS)
                 : "memory");
    return all;
}

/* Elements far below their vector's largest underflow in f16, each by up to 2^-25. Against factors
 * below 2^15, that leaves at most about 2^-10 sqrt(k) in a sum: no more than one f32 rounding of
 * any partial sum that reaches this size. */
static float trusted_magnitude(int64_t k) {
    return ldexpf(sqrtf((float)k), TOP_EXPONENT);
}

HOPPER_INLINE bool all_reach(const float (&totals)[SUMS], const float (&sums)[SUMS], float size) {
    bool reached = true;
#pragma unroll
    for (int i = 0; i < SUMS; i++)
        reached &= fmaxf(fabsf(totals[i]), fabsf(sums[i])) >= size;
    return reached;
}

/* A thread's part of a region, and whether it is known to be accurate. */
struct region {
    float totals[SUMS];
    bool trusted;
};

template <int WIDTH>
HOPPER_INLINE void accumulate(region (&regions)[WIDTH], ring &slots, int chunks,
                              float trusted_size) {
    float sums[SUMS] = {};
    for (int chunk = 0; chunk < chunks; chunk++) {
        uint32_t high[STEPS][4], low[STEPS][4], a_emptied = slots.emptied();
        mbarrier_wait(slots.filled(), slots.parity);
        load_fragments(low, slots.brick() + HALF_BRICK_BYTES);
        load_fragments(high, slots.brick());
        slots.advance();
#pragma unroll
        for (int part = 0; part < WIDTH; part++) {
            region &mine = regions[part];
            mbarrier_wait(slots.filled(), slots.parity);
            wgmma_pin(sums);
            wgmma_fence();
            multiply(sums, low, slots.brick(), true);
            multiply(sums, high, slots.brick() + HALF_BRICK_BYTES, false);
            multiply(sums, high, slots.brick(), false);
            wgmma_commit();
            if (part == 0)
                mbarrier_arrive(a_emptied);
            wgmma_wait<0>();
            wgmma_pin(sums);
            mbarrier_arrive(slots.emptied());
            slots.advance();
#pragma unroll
            for (int i = 0; i < SUMS; i++)
                mine.totals[i] += sums[i];
            if (!__all_sync(~0U, mine.trusted))
                mine.trusted |= all_reach(mine.totals, sums, trusted_size);
        }
    }
}

/* A thread holds two neighbours out of every 8 columns, in two rows that are 8 apart. Through
 * shared memory, the warp stores stretches of one row instead. */
HOPPER_INLINE void store_region(const product_job &job, const tile &at, const float (&totals)[SUMS],
                                staged_row *staged) {
    constexpr int STRETCHES = PANEL / WARP;
    const matmul &shape = job.shape;
    const int lane = threadIdx.x % WARP, line = threadIdx.x / WARP * 16;
    const int64_t row = (int64_t)at.a_panel * PANEL + line;
    const int64_t column = (int64_t)at.b_panel * PANEL + lane;
    const int columns_left = (int)smaller(shape.n - column, PANEL);
    const float *a_unscales = job.a.unscales + panel_number(job.a, at.batch, at.a_panel) * PANEL;
    const float *b_unscales = job.b.unscales + panel_number(job.b, at.batch, at.b_panel) * PANEL;
    const float a_unscale[2] = {__ldg(a_unscales + line + lane / 4),
                                __ldg(a_unscales + line + lane / 4 + STAGED_ROWS)};
    float b_unscale[STRETCHES], bias[STRETCHES];
#pragma unroll
    for (int i = 0; i < STRETCHES; i++) {
        int along = i * WARP;
        b_unscale[i] = __ldg(b_unscales + lane + along);
        bias[i] = job.bias && along < columns_left ? __ldg(job.bias + column + along) : 0;
    }
    const float least = shape.epilogue == EPILOGUE_BIAS_RELU ? 0 : -INFINITY;
    const int rows_left = (int)smaller(shape.m - row, PANEL);
    float *out = job.c + (at.batch * shape.m + row) * shape.n + column;
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
#pragma unroll
        for (int i = 0; i < SUMS / 4; i++)
            *(float2 *)&staged[lane / 4][8 * i + lane % 4 * 2] = {
                totals[4 * i + 2 * lower] * a_unscale[lower],
                totals[4 * i + 2 * lower + 1] * a_unscale[lower]};
        __syncwarp();
        float values[STAGED_ROWS][STRETCHES];
#pragma unroll
        for (int down = 0; down < STAGED_ROWS; down++)
#pragma unroll
            for (int i = 0; i < STRETCHES; i++)
                values[down][i] = fmaf(staged[down][lane + i * WARP], b_unscale[i], bias[i]);
        __syncwarp();
#pragma unroll
        for (int down = 0; down < STAGED_ROWS; down++, out += shape.n)
#pragma unroll
            for (int i = 0; i < STRETCHES; i++)
                if (lower * STAGED_ROWS + down < rows_left && i * WARP < columns_left)
                    out[i * WARP] = values[down][i] < least ? least : values[down][i];
    }
}

HOPPER_INLINE void report_doubt(const product_job &job, const tile &at, int consumer) {
    int64_t row = at.a_panel * CONSUMERS + consumer, down = regions_down(job.shape);
    if (threadIdx.x % WARPGROUP_THREADS == 0 && row < down)
        job.doubtful[atomicAdd(job.doubtful_count, 1)] =
            (uint32_t)((at.batch * down + row) * job.b.panels + at.b_panel);
}

template <int WIDTH>
HOPPER_INLINE void consume_tile(const product_job &job, const schedule &plan, int number,
                                ring &slots, staged_row *staged, float trusted_size) {
    const int consumer = threadIdx.x / WARPGROUP_THREADS;
    region regions[WIDTH] = {};
    accumulate(regions, slots, job.chunks, trusted_size);
    tile at = tile_at(job, plan, number);
#pragma unroll
    for (const region &mine : regions) {
        store_region(job, at, mine.totals, staged);
        if (!whole_warpgroup(consumer, mine.trusted))
            report_doubt(job, at, consumer);
        at.b_panel++;
    }
}

static __global__ void __launch_bounds__(THREADS, 1)
    split_product_kernel(const __grid_constant__ product_job job,
                         const __grid_constant__ schedule plan, float trusted_size) {
    extern __shared__ __align__(SWIZZLE_ALIGNMENT) staged_row staged[];
    ring slots = {shared_address(staged) + STAGED_BYTES};
    if (threadIdx.x < SLOTS) {
        const ring mine = {slots.start, threadIdx.x};
        mbarrier_init(mine.filled(), 1);
        /* Every thread arrives: it costs nothing, and racecheck follows no other order. */
        mbarrier_init(mine.emptied(), CONSUMERS * WARPGROUP_THREADS);
        mbarrier_init_fence();
    }
    __syncthreads();
    /* The shuffle shows the compiler that a warp does not diverge here. */
    const int warp = __shfl_sync(~0U, threadIdx.x / WARP, 0);
    if (warp < CONSUMER_WARPS) {
        registers_grow<240>();
        int number = blockIdx.x;
        for (; number < plan.kept; number += gridDim.x)
            consume_tile<WIDE>(job, plan, number, slots, staged + warp * STAGED_ROWS, trusted_size);
        for (; number < plan.tiles; number += gridDim.x)
            consume_tile<1>(job, plan, number, slots, staged + warp * STAGED_ROWS, trusted_size);
    } else {
        registers_shrink<24>();
        if (warp == CONSUMER_WARPS && elect_one())
            produce(job, plan, slots);
    }
}

bench_status split_product_setup(bench_case *c) {
    return cuda_status(c, cudaFuncSetAttribute(split_product_kernel,
                                               cudaFuncAttributeMaxDynamicSharedMemorySize,
                                               SHARED_BYTES));
}

bench_status split_product(bench_case *c, const product_job &job, int multiprocessors,
                           cudaStream_t stream) {
    split_product_kernel<<<multiprocessors, THREADS, SHARED_BYTES, stream>>>(
        job, schedule_for(job, multiprocessors), trusted_magnitude(job.shape.k));
    return cuda_status(c, cudaGetLastError());
}
