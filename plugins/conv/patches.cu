/* With few channels, moving x and y takes as long as the products, so all three must overlap.
 *
 * A block keeps one bank's weights in shared memory. Each of its two multipliers works alone
 * through patches of 256 pixels, so that one writes while the other multiplies. The copy engine
 * brings them x as it is, with zeros for the padding, in steps of 8 channels. Pixels are the rows
 * of the products, whose left operand comes from registers: that rounds and transposes x on the
 * way. A thread has 2 rows of 4 pixels, one column for each of 4 products, so that what it reads
 * serves several taps and what it writes is 16 bytes wide. */
#include "conv/kernels.cuh"

constexpr int MAX_STEPS = 8, STAGES = 3;
constexpr int QUAD = 4, WARP_COLUMNS = 8 * QUAD, WARP_ROWS = 2;
constexpr int COLUMNS = 64, WARPS_ACROSS = COLUMNS / WARP_COLUMNS;
constexpr int ROWS = 4 / WARPS_ACROSS * WARP_ROWS;
/* A copy starts and ends at multiples of 16 bytes. The pitch also spreads channels over banks. */
constexpr int MARGIN = 4, PITCH = COLUMNS + 2 * MARGIN;
constexpr int THREADS = (MULTIPLIERS + 1) * WARPGROUP_THREADS;

typedef float patch_step[ROWS + SIDE - 1][STEP_CHANNELS][PITCH];

struct patch_queue {
    alignas(128) patch_step stages[STAGES];
    uint64_t full[STAGES], empty[STAGES];
};

struct patch_memory {
    char weights[MAX_STEPS][BANK_BYTES];
    patch_queue queues[MULTIPLIERS];
    alignas(8) float bias[BANK_FILTERS];
    uint64_t weights_full[MAX_STEPS], halfway;
};
static_assert(sizeof(patch_memory) <= HOPPER_SHARED_BYTES);

/* A row of the grid takes one bank of filters through all patches. */
struct patch_job {
    CUtensorMap x;
    conv_tensors tensors;
    int filters, height, width, steps;
    unsigned across, down, patches;
};

struct patch {
    int image, row, column;
};

HOPPER_INLINE patch patch_at(const patch_job &job, unsigned number) {
    unsigned band = number / job.across;
    return {(int)(band / job.down), (int)(band % job.down) * ROWS,
            (int)(number % job.across) * COLUMNS};
}

template <typename Visit>
HOPPER_INLINE void for_patches(const patch_job &job, int group, Visit visit) {
    for (unsigned number = group * gridDim.x + blockIdx.x; number < job.patches;
         number += MULTIPLIERS * gridDim.x)
        visit(patch_at(job, number));
}

/* ---- Copying, by one thread for the weights and one for each multiplier -------------------- */

HOPPER_INLINE void copy_weights(const patch_job &job, patch_memory &memory) {
    const char *from = (const char *)job.tensors.w + (size_t)blockIdx.y * job.steps * BANK_BYTES;
    for (int step = 0; step < job.steps; step++, from += BANK_BYTES) {
        uint32_t full = shared_address(&memory.weights_full[step]);
        mbarrier_arrive_expect(full, BANK_BYTES);
        bulk_load(shared_address(memory.weights[step]), from, BANK_BYTES, full);
    }
}

HOPPER_INLINE void copy_patches(const patch_job &job, patch_queue &queue, int group) {
    ring at = {0, 1};
    for_patches(job, group, [&](patch area) {
        for (int step = 0; step < job.steps; step++, at.advance(1, STAGES)) {
            uint32_t full = shared_address(&queue.full[at.stage]);
            mbarrier_wait(shared_address(&queue.empty[at.stage]), at.parity);
            mbarrier_arrive_expect(full, sizeof(patch_step));
            tma_load(shared_address(queue.stages[at.stage]), &job.x,
                     {area.column - MARGIN, step * STEP_CHANNELS, area.row - 1, area.image}, full);
        }
    });
}

/* ---- Multiplying --------------------------------------------------------------------------- */

typedef float patch_sums[QUAD][BANK_FILTERS / 2];

/* Of one row of x and two channels: a thread's 4 columns, and one more on either side. */
struct window {
    float at[2][QUAD + SIDE - 1];
};

HOPPER_INLINE window read_window(const float *quad) {
    /* Half of the lanes read the right neighbour first, which halves the bank conflicts. */
    const bool swapped = threadIdx.x % 2;
    window read;
#pragma unroll
    for (int half = 0; half < 2; half++, quad += STEP_CHANNELS / 2 * PITCH) {
        float4 own = *(const float4 *)quad;
        float first = quad[swapped ? QUAD : -1], second = quad[swapped ? -1 : QUAD];
        const float values[] = {swapped ? second : first, own.x, own.y, own.z, own.w,
                                swapped ? first : second};
#pragma unroll
        for (int i = 0; i < QUAD + SIDE - 1; i++)
            read.at[half][i] = round_tf32(values[i]);
    }
    return read;
}

HOPPER_INLINE void product(float (&sums)[BANK_FILTERS / 2], const uint32_t (&pixels)[4],
                           uint64_t weights, bool add) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %37, 0;"
                 "wgmma.mma_async.sync.aligned.m64n64k8.f32.tf32.tf32 {" WGMMA_TEXT_32 "},"
                 "{%32, %33, %34, %35}, %36, p, 1, 1; }"
                 : WGMMA_SUMS_32(sums, 0)
                 : "r"(pixels[0]), "r"(pixels[1]), "r"(pixels[2]), "r"(pixels[3]), "l"(weights),
                   "r"((int)add));
}

/* Starts the products of one row of taps. REUSED says that `upper` was the last call's `lower`. */
template <bool REUSED>
HOPPER_INLINE void multiply_row(patch_sums &sums, const window &upper, const window &lower,
                                uint64_t weights, bool add) {
    uint32_t pixels[QUAD + SIDE - 1][4];
#pragma unroll
    for (int i = 0; i < QUAD + SIDE - 1; i++)
#pragma unroll
        for (int half = 0; half < 2; half++) {
            /* Clearing bits that play no part makes this a value of its own. Given one value in two
             * operands, ptxas would copy it for every product, and run out of registers. */
            pixels[i][2 * half] = __float_as_uint(upper.at[half][i]) & (REUSED ? TF32_BITS : ~0U);
            pixels[i][2 * half + 1] = __float_as_uint(lower.at[half][i]);
            /* The operands must be in place before the fence. */
            asm volatile("" : "+r"(pixels[i][2 * half]), "+r"(pixels[i][2 * half + 1]));
        }
    wgmma_fence();
#pragma unroll
    for (int tap = 0; tap < SIDE; tap++)
#pragma unroll
        for (int i = 0; i < QUAD; i++)
            product(sums[i], pixels[i + tap], weights + tap * TAP_BYTES / 16, add || tap > 0);
    wgmma_commit();
}

/* Behind branches, each store would wait for the registers of the one before. */
HOPPER_INLINE void store_if(bool wanted, float *to, float4 four) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v4.f32 [%1], {%2, %3, %4, %5}; }"
        :
        : "r"((int)wanted), "l"(to), "f"(four.x), "f"(four.y), "f"(four.z), "f"(four.w));
}

/* `corner` is the thread's first pixel. */
HOPPER_INLINE void write_sums(const patch_job &job, const float *bias, const patch_sums &sums,
                              patch corner) {
    const int pair = threadIdx.x % 4 * 2, first = blockIdx.y * BANK_FILTERS + pair;
    const unsigned plane = job.height * job.width;
    const unsigned start =
        (corner.image * job.filters + first) * plane + corner.row * job.width + corner.column;
    const int filters = corner.column < job.width ? job.filters - first : 0;
#pragma unroll
    for (int i = 0; i < BANK_FILTERS / 2; i++) {
        const int filter = i / 4 * 8 + i % 2, row = i / 2 % 2;
        const float own = bias[pair + filter];
        store_if(filter < filters && corner.row + row < job.height,
                 job.tensors.y + (start + filter * plane + row * job.width),
                 {sums[0][i] + own, sums[1][i] + own, sums[2][i] + own, sums[3][i] + own});
    }
}

HOPPER_INLINE void multiply_patches(const patch_job &job, patch_memory &memory, int warp) {
    const int group = warp / 4, lane = threadIdx.x % WARP;
    const int row = warp % 4 / WARPS_ACROSS * WARP_ROWS;
    const int column = warp % WARPS_ACROSS * WARP_COLUMNS + lane / 4 * QUAD;
    patch_queue &queue = memory.queues[group];
    patch_sums sums = {};
    ring at = {0, 0};
    bool starting = true;
    /* Half a patch apart, the two do not write at the same time. */
    if (group == 1)
        mbarrier_wait(shared_address(&memory.halfway), 0);
    for_patches(job, group, [&](patch area) {
        auto read_row = [&](ring from, int down) {
            return read_window(&queue.stages[from.stage][row + down][lane % 4][MARGIN + column]);
        };
        mbarrier_wait(shared_address(&queue.full[at.stage]), at.parity);
        window first = read_row(at, 0), second = read_row(at, 1);
        /* Each row is read while the products before those that need it are under way. */
        for (int step = 0; step < job.steps; step++, at.advance(1, STAGES)) {
            if (starting) {
                mbarrier_wait(shared_address(&memory.weights_full[step]), 0);
                if (group == 0 && step == job.steps / 2)
                    mbarrier_arrive(shared_address(&memory.halfway));
            }
            const uint64_t weights = weights_descriptor(shared_address(memory.weights[step]));
            const window third = read_row(at, 2);
            multiply_row<false>(sums, first, second, weights, step > 0);
            wgmma_wait<1>();
            const window fourth = read_row(at, 3);
            multiply_row<true>(sums, second, third, weights + SIDE * TAP_BYTES / 16, true);
            wgmma_wait<1>();
            /* The last step reads its own stage again, which saves a branch among the products. */
            ring next = at;
            next.advance(step + 1 < job.steps, STAGES);
            mbarrier_wait(shared_address(&queue.full[next.stage]), next.parity);
            first = read_row(next, 0);
            second = read_row(next, 1);
            mbarrier_arrive(shared_address(&queue.empty[at.stage]));
            multiply_row<true>(sums, third, fourth, weights + 2 * SIDE * TAP_BYTES / 16, true);
            wgmma_wait<1>();
        }
        wgmma_wait<0>();
#pragma unroll
        for (auto &own : sums)
            wgmma_pin(own);
        write_sums(job, memory.bias, sums, {area.image, area.row + row, area.column + column});
        starting = false;
    });
}

static __global__ void __launch_bounds__(THREADS, 1)
    patches_kernel(const __grid_constant__ patch_job job) {
    extern __shared__ __align__(128) char shared[];
    patch_memory &memory = *(patch_memory *)shared;
    if (threadIdx.x == 0) {
        for (patch_queue &queue : memory.queues)
            for (int stage = 0; stage < STAGES; stage++) {
                mbarrier_init(shared_address(&queue.full[stage]), 1);
                mbarrier_init(shared_address(&queue.empty[stage]), WARPGROUP_THREADS);
            }
        for (uint64_t &full : memory.weights_full)
            mbarrier_init(shared_address(&full), 1);
        mbarrier_init(shared_address(&memory.halfway), WARPGROUP_THREADS);
        mbarrier_init_fence();
    }
    if (int filter = blockIdx.y * BANK_FILTERS + threadIdx.x; threadIdx.x < BANK_FILTERS)
        memory.bias[threadIdx.x] =
            job.tensors.bias && filter < job.filters ? job.tensors.bias[filter] : 0;
    __syncthreads();
    if (int warp = warp_number(), copier = warp - MULTIPLIERS * 4; copier < 0) {
        registers_grow<240>();
        multiply_patches(job, memory, warp);
    } else {
        registers_shrink<24>();
        if (copier < MULTIPLIERS && elect_one())
            copy_patches(job, memory.queues[copier], copier);
        else if (copier == MULTIPLIERS && elect_one())
            copy_weights(job, memory);
    }
}

static int64_t patch_count(const conv *shape) {
    return shape->batch * ceil_div(shape->height, ROWS) * ceil_div(shape->width, COLUMNS);
}

/* Tiles are quicker where multipliers would idle, or a quarter of the patches lie outside x. */
bool patches_suit(const conv *shape, int processors) {
    int64_t banks = ceil_div(shape->out_channels, BANK_FILTERS), patches = patch_count(shape);
    return shape->padding == 1 && shape->width % QUAD == 0 &&
           shape->channels <= MAX_STEPS * STEP_CHANNELS && banks <= processors / 8 &&
           patches * banks >= MULTIPLIERS * processors &&
           4 * shape->batch * shape->height * shape->width >= 3 * patches * ROWS * COLUMNS;
}

bench_status patches_run(bench_case *c, const conv *shape, int processors, conv_tensors tensors,
                         cudaStream_t stream) {
    patch_job job = {.tensors = tensors,
                     .filters = (int)shape->out_channels,
                     .height = (int)shape->height,
                     .width = (int)shape->width,
                     .steps = (int)ceil_div(shape->channels, STEP_CHANNELS),
                     .across = (unsigned)ceil_div(shape->width, COLUMNS),
                     .down = (unsigned)ceil_div(shape->height, ROWS),
                     .patches = (unsigned)patch_count(shape)};
    const cuuint64_t width = shape->width, channels = shape->channels, height = shape->height;
    const cuuint64_t row_bytes = width * sizeof(float), plane_bytes = height * row_bytes;
    BENCH_TRY(tma_describe(c,
                           {.type = CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
                            .data = tensors.x,
                            .rank = 4,
                            .sizes = {width, channels, height, (cuuint64_t)shape->batch},
                            .stride_bytes = {plane_bytes, row_bytes, channels * plane_bytes},
                            .box = {PITCH, STEP_CHANNELS, ROWS + SIDE - 1, 1},
                            .swizzle = CU_TENSOR_MAP_SWIZZLE_NONE},
                           &job.x));
    CUDA_TRY(c, cudaFuncSetAttribute(patches_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     sizeof(patch_memory)));
    /* Every block has a patch, so none ends before its weights have arrived. */
    int64_t banks = ceil_div(shape->out_channels, BANK_FILTERS);
    dim3 grid((unsigned)smaller(processors / banks, job.patches), (unsigned)banks);
    patches_kernel<<<grid, THREADS, sizeof(patch_memory), stream>>>(job);
    return cuda_status(c, cudaGetLastError());
}
