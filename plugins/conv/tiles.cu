/* A block works through its tiles in steps of 8 channels, which pass through a ring of stages.
 * Loaders bring x through registers, since it must be rounded and transposed, and rows of odd width
 * are beyond the copy engine. Multipliers sum filters x places and write them out.
 *
 * A stage holds one or two banks of weights, then x as [half][place][4 channels]. Without a
 * swizzle, a wgmma may start at any place. */
#include "conv/kernels.cuh"

constexpr int MULTIPLIER_WARPS = MULTIPLIERS * 4, WARP_FILTERS = BANK_FILTERS / 4;
constexpr int MULTIPLIER_THREADS = MULTIPLIER_WARPS * WARP, NOWHERE = -1;
template <int RUN> constexpr int LOADER_THREADS = LOADER_WARPS(RUN) * WARP;

struct tile_memory {
    float turn[MULTIPLIER_WARPS][WARP_FILTERS][RUN_UNIT];
    uint64_t full[MAX_STAGES], empty[MAX_STAGES];
    alignas(128) char stages[];
};

struct tile {
    int first_bank, first_column, first_place;
};

/* Tiles that read the same parts of x run at the same time. */
HOPPER_INLINE tile tile_at(const tile_plan &plan, unsigned number) {
    unsigned area = number / plan.filter_tiles;
    return {(int)(number % plan.filter_tiles) * plan.banks,
            (int)(area % plan.strips) * plan.strip_width, (int)(area / plan.strips) * plan.places};
}

struct pixel {
    unsigned image, row, column; /* within the padded image and the strip */
};

HOPPER_INLINE unsigned divide(unsigned value, reciprocal by) {
    return __umulhi(2 * value, by.factor) >> by.shift;
}

HOPPER_INLINE pixel pixel_at(const tile_plan &plan, unsigned place) {
    unsigned row = divide(place, plan.by_pitch), image = divide(row, plan.by_image_rows);
    return {image, row - image * plan.image_rows, place - row * plan.pitch};
}

/* The position in x of a place's first channel. */
HOPPER_INLINE int input_at(const tile_plan &plan, tile area, int place) {
    pixel at = pixel_at(plan, area.first_place + place);
    unsigned row = at.row - plan.padding, column = area.first_column + at.column - plan.padding;
    bool inside = place < plan.span && at.column < plan.strip_width + SIDE - 1 &&
                  at.image < plan.batch && row < plan.height && column < plan.width;
    return inside ? (int)((at.image * plan.channels * plan.height + row) * plan.width + column)
                  : NOWHERE;
}

/* The position in y of a place's first filter. */
HOPPER_INLINE int output_at(const tile_plan &plan, tile area, int place) {
    pixel at = pixel_at(plan, area.first_place + place);
    unsigned column = area.first_column + at.column;
    bool inside = at.image < plan.batch && at.row < plan.out_height &&
                  at.column < plan.strip_width && column < plan.out_width;
    return inside ? (int)((at.image * plan.filters * plan.out_height + at.row) * plan.out_width +
                          column)
                  : NOWHERE;
}

/* ---- Loaders ------------------------------------------------------------------------------- */

/* Also brings the neighbours into L2, for the next strip. */
HOPPER_INLINE float load_wide(const float *from) {
    float value;
    asm volatile("ld.global.nc.L2::256B.f32 %0, [%1];" : "=f"(value) : "l"(from));
    return value;
}

/* Places in the padding keep the zeros that they hold. */
template <int PLACES>
HOPPER_INLINE void fetch(const float *x, unsigned plane, int first, int channels,
                         const int (&sources)[PLACES], float (&values)[PLACES][STEP_CHANNELS]) {
#pragma unroll
    for (int i = 0; i < PLACES; i++)
        if (sources[i] != NOWHERE)
#pragma unroll
            for (int j = 0; j < STEP_CHANNELS; j++)
                values[i][j] = j < channels ? load_wide(x + (sources[i] + (first + j) * plane)) : 0;
}

HOPPER_INLINE float4 rounded(const float *four) {
    return {round_tf32(four[0]), round_tf32(four[1]), round_tf32(four[2]), round_tf32(four[3])};
}

HOPPER_INLINE void copy_weights(const tile_plan &plan, const float *w, int first_bank, int step,
                                uint32_t stage, uint32_t full) {
    mbarrier_arrive_expect(full, plan.banks * BANK_BYTES);
    for (int bank = 0; bank < plan.banks; bank++)
        bulk_load(stage + bank * BANK_BYTES,
                  (const char *)w + ((size_t)(first_bank + bank) * plan.steps + step) * BANK_BYTES,
                  BANK_BYTES, full);
}

/* A team fetches its step before it waits for a stage, so that registers lengthen the ring. */
template <int THREADS>
HOPPER_INLINE void load_tiles(const tile_plan &plan, const conv_tensors &tensors,
                              tile_memory &memory, int thread) {
    constexpr int PLACES = HELD_PLACES / THREADS;
    const int team_threads = THREADS / plan.teams, member = thread % team_threads;
    const int plane = plan.height * plan.width;
    int step = thread / team_threads;
    ring at = {step, 1};
    for (int number = blockIdx.x; number < plan.tiles; number += gridDim.x, step -= plan.steps) {
        const tile area = tile_at(plan, number);
        int sources[PLACES];
#pragma unroll
        for (int i = 0; i < PLACES; i++)
            sources[i] = input_at(plan, area, member + i * team_threads);
        float values[PLACES][STEP_CHANNELS] = {};
        for (; step < plan.steps; step += plan.teams, at.advance(plan.teams, plan.stages)) {
            int first = step * STEP_CHANNELS, left = plan.channels - first;
            /* With a constant, the usual case is compiled without a test for each channel. */
            if (left >= STEP_CHANNELS)
                fetch(tensors.x, plane, first, STEP_CHANNELS, sources, values);
            else
                fetch(tensors.x, plane, first, left, sources, values);
            char *stage = memory.stages + at.stage * plan.stage_bytes;
            uint32_t full = shared_address(&memory.full[at.stage]);
            mbarrier_wait(shared_address(&memory.empty[at.stage]), at.parity);
            if (member == 0)
                copy_weights(plan, tensors.w, area.first_bank, step, shared_address(stage), full);
            float4 *halves = (float4 *)(stage + plan.banks * BANK_BYTES);
#pragma unroll
            for (int i = 0; i < PLACES; i++)
                if (int place = member + i * team_threads; place < plan.span) {
                    halves[place] = rounded(values[i]);
                    halves[plan.span + place] = rounded(values[i] + 4);
                }
            async_proxy_fence();
            mbarrier_arrive(full);
        }
    }
}

/* ---- Multipliers --------------------------------------------------------------------------- */

/* Every width is given all the sums; those that its text leaves out take no registers. */
#define SUMS_48 WGMMA_TEXT_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define SUMS_80 WGMMA_TEXT_64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define SUMS_96 SUMS_80 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define SUMS_112                                                                                   \
    SUMS_96 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define PRODUCT(width, text)                                                                       \
    if constexpr (RUN == width)                                                                    \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %130, 0;"                                         \
                 "wgmma.mma_async.sync.aligned.m64n" #width "k8.f32.tf32.tf32 {" text "},"         \
                 "%128, %129, p, 1, 1; }"                                                          \
                 : WGMMA_SUMS_128(sums, 0)                                                         \
                 : "l"(weights), "l"(places), "r"((int)add))

typedef float held_sums[MAX_RUN / 2];

template <int RUN>
HOPPER_INLINE void product(held_sums &sums, uint64_t weights, uint64_t places, bool add) {
    PRODUCT(32, WGMMA_TEXT_16);
    PRODUCT(64, WGMMA_TEXT_32);
    PRODUCT(96, SUMS_48);
    PRODUCT(128, WGMMA_TEXT_64);
    PRODUCT(160, SUMS_80);
    PRODUCT(192, SUMS_96);
    PRODUCT(224, SUMS_112);
    PRODUCT(256, WGMMA_TEXT_128);
}

/* A thread has pairs of places for 2 filters. They turn in shared memory, 32 places at a time, so
 * that each store of a warp writes neighbouring pixels. */
template <int RUN>
HOPPER_INLINE void write_sums(const tile_plan &plan, const conv_tensors &tensors,
                              const held_sums &sums, const float (&bias)[2],
                              float (*turn)[RUN_UNIT], tile area, int place, int filter) {
    const int lane = threadIdx.x % WARP, row = lane / 4, pair = lane % 4 * 2;
    const int plane = plan.out_height * plan.out_width, left = plan.filters - filter;
#pragma unroll
    for (int part = 0; part < RUN / RUN_UNIT; part++) {
#pragma unroll
        for (int i = 0; i < RUN_UNIT / 4; i++) {
            const float *two = &sums[part * RUN_UNIT / 2 + 2 * i];
            *(float2 *)&turn[row + i % 2 * 8][(i / 2 ^ row % 4) * 8 + pair] = {
                two[0] + bias[i % 2], two[1] + bias[i % 2]};
        }
        int target = output_at(plan, area, place + part * RUN_UNIT + lane);
        __syncwarp();
        auto write = [&](int i) {
            tensors.y[target + (filter + i) * (unsigned)plane] = turn[i][lane ^ i % 4 * 8];
        };
        if (target != NOWHERE && left >= WARP_FILTERS)
#pragma unroll
            for (int i = 0; i < WARP_FILTERS; i++)
                write(i);
        else if (target != NOWHERE)
#pragma unroll 1
            for (int i = 0; i < left; i++)
                write(i);
        __syncwarp();
    }
}

template <int RUN>
HOPPER_INLINE void multiply_tiles(const tile_plan &plan, const conv_tensors &tensors,
                                  tile_memory &memory, int warp) {
    const int group = warp / 4, bank = group % plan.banks, place = group / plan.banks * RUN;
    const uint32_t stages = shared_address(memory.stages);
    const uint64_t weights = weights_descriptor(stages + bank * BANK_BYTES);
    const uint64_t places =
        wgmma_descriptor<16>(stages + plan.banks * BANK_BYTES + place * HALF_BYTES, 8 * HALF_BYTES,
                             plan.span * HALF_BYTES);
    held_sums sums = {};
    ring at = {0, 0};
    for (int number = blockIdx.x; number < plan.tiles; number += gridDim.x) {
        const tile area = tile_at(plan, number);
        int filter = (area.first_bank + bank) * BANK_FILTERS + warp % 4 * WARP_FILTERS;
        float bias[2];
#pragma unroll
        for (int i = 0; i < 2; i++) {
            int own = filter + threadIdx.x % WARP / 4 + 8 * i;
            bias[i] = tensors.bias && own < plan.filters ? __ldg(tensors.bias + own) : 0;
        }
        for (int step = 0; step < plan.steps; step++, at.advance(1, plan.stages)) {
            unsigned stage = at.stage * (unsigned)plan.stage_bytes / 16;
            mbarrier_wait(shared_address(&memory.full[at.stage]), at.parity);
            wgmma_fence();
#pragma unroll
            for (int tap = 0; tap < TAPS; tap++)
                product<RUN>(sums, weights + (stage + tap * TAP_BYTES / 16),
                             places + (stage + tap / SIDE * plan.pitch + tap % SIDE),
                             step + tap > 0);
            wgmma_commit();
            wgmma_wait<0>();
            mbarrier_arrive(shared_address(&memory.empty[at.stage]));
        }
        wgmma_pin(sums);
        if (filter < plan.filters)
            write_sums<RUN>(plan, tensors, sums, bias, memory.turn[warp], area, place, filter);
    }
}

template <int RUN>
static __global__ void __launch_bounds__(MULTIPLIER_THREADS + LOADER_THREADS<RUN>, 1)
    tiles_kernel(const __grid_constant__ tile_plan plan,
                 const __grid_constant__ conv_tensors tensors) {
    extern __shared__ __align__(128) char shared[];
    tile_memory &memory = *(tile_memory *)shared;
    if (threadIdx.x < plan.stages) {
        mbarrier_init(shared_address(&memory.full[threadIdx.x]),
                      LOADER_THREADS<RUN> / plan.teams + 1);
        mbarrier_init(shared_address(&memory.empty[threadIdx.x]), MULTIPLIER_THREADS);
        mbarrier_init_fence();
    }
    __syncthreads();
    constexpr bool CROWDED = LOADER_THREADS < RUN >> WARPGROUP_THREADS;
    if (int warp = warp_number(); warp < MULTIPLIER_WARPS) {
        if constexpr (CROWDED)
            registers_grow<160>();
        multiply_tiles<RUN>(plan, tensors, memory, warp);
    } else {
        if constexpr (CROWDED)
            registers_shrink<96>();
        load_tiles<LOADER_THREADS<RUN>>(plan, tensors, memory, threadIdx.x - MULTIPLIER_THREADS);
    }
}

template <int RUN = MAX_RUN> static auto kernel_for(int run) {
    if constexpr (RUN > RUN_UNIT)
        if (run < RUN)
            return kernel_for<RUN - RUN_UNIT>(run);
    return tiles_kernel<RUN>;
}

bench_status tiles_run(bench_case *c, const tile_plan *plan, conv_tensors tensors,
                       cudaStream_t stream) {
    auto kernel = kernel_for(plan->run);
    int threads = MULTIPLIER_THREADS + LOADER_WARPS(plan->run) * WARP;
    int bytes = (int)sizeof(tile_memory) + plan->stages * plan->stage_bytes;
    CUDA_TRY(c, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    kernel<<<plan->blocks, threads, bytes, stream>>>(*plan, tensors);
    return cuda_status(c, cudaGetLastError());
}
