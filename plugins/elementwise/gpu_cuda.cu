/* elementwise on the GPU: one pass, with 16-byte accesses, all of a thread's loads in flight at
 * once. */
#include "common/cuda_try.h"
#include "common/sizes.h"
#include "common/warp.cuh"
#include "elementwise/gpu_math.cuh"

#include <stdlib.h>
#include <type_traits>

enum { ACCESS_BYTES = 16, MAX_BLOCK = 512 };

template <typename T, int WIDTH> struct alignas(sizeof(T) * WIDTH) pack { T element[WIDTH]; };

/* As raw bits: the compiler would move a pack of 16-bit floats element by element. */
template <typename T, int WIDTH>
using pack_bits = std::conditional_t<sizeof(T) * WIDTH == ACCESS_BYTES, uint4, T>;

template <typename T, int WIDTH>
static __device__ __forceinline__ void load_pack(pack<T, WIDTH> *to, const void *from, int64_t at) {
    const pack_bits<T, WIDTH> bits = __ldg((const pack_bits<T, WIDTH> *)from + at);
    memcpy((void *)to, &bits, sizeof bits);
}

template <typename T, int WIDTH>
static __device__ __forceinline__ void store_pack(void *to, int64_t at,
                                                  const pack<T, WIDTH> *from) {
    pack_bits<T, WIDTH> bits;
    memcpy((void *)&bits, from, sizeof bits);
    __stwb((pack_bits<T, WIDTH> *)to + at, bits);
}

/* Where a block leaves its part of a sum: the bits inverted, so that 0 means none yet. */
typedef volatile unsigned long long mailbox;

struct launch {
    slot_pointers data;
    int64_t n;
    unsigned scalar_inputs, summed_outputs;
    mailbox *parts; /* one for each block */
};

/* What is known when compiling; the rest of a broadcast is decided by uniform branches. */
template <op_kind OP, bool BACKWARD, typename T> struct kernel_traits {
    typedef typename computed<T>::type real;

    static __device__ bool is_scalar(const launch &job, int slot) {
        if (OP == OP_sum)
            return slot == SLOT_GRADIENT;
        return traits_of(OP).operands == 2 && slot < SLOT_GRADIENT &&
               (job.scalar_inputs >> slot & 1);
    }

    static __device__ bool is_summed(const launch &job, int slot) {
        if (OP == OP_sum)
            return !BACKWARD;
        return BACKWARD && traits_of(OP).operands == 2 && (job.summed_outputs >> slot & 1);
    }

    template <int WIDTH>
    static __device__ __forceinline__ void load(const launch &job, int64_t at, pack<T, WIDTH> *in) {
#pragma unroll
        for (int slot = 0; slot < INPUT_SLOTS; slot++) {
            if (!(slots_read(OP, BACKWARD) >> slot & 1))
                in[slot] = {};
            else if (!is_scalar(job, slot))
                load_pack(&in[slot], job.data.in[slot], at);
            else
#pragma unroll
                for (int i = 0; i < WIDTH; i++)
                    in[slot].element[i] = *(const T *)job.data.in[slot];
        }
    }

    /* Returns this pack's part of the summed output. */
    template <int WIDTH>
    static __device__ __forceinline__ real finish(const launch &job, int64_t at,
                                                  const pack<T, WIDTH> *in) {
        pack<T, WIDTH> out[OUTPUT_SLOTS];
        real sums[OUTPUT_SLOTS] = {}, sum = 0;
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            real arguments[INPUT_SLOTS], results[OUTPUT_SLOTS] = {};
#pragma unroll
            for (int slot = 0; slot < INPUT_SLOTS; slot++)
                arguments[slot] = (real)in[slot].element[i];
            evaluate<T>(OP, BACKWARD, arguments, results);
#pragma unroll
            for (int slot = 0; slot < OUTPUT_SLOTS; slot++) {
                out[slot].element[i] = (T)results[slot];
                sums[slot] += results[slot];
            }
        }
#pragma unroll
        for (int slot = 0; slot < OUTPUT_SLOTS; slot++)
            if (slot < output_count(OP, BACKWARD) && is_summed(job, slot))
                sum = sums[slot];
            else if (slot < output_count(OP, BACKWARD))
                store_pack(job.data.out[slot], at, &out[slot]);
        return sum;
    }
};

/* The result is valid in thread 0. */
static __device__ double block_sum(double value) {
    __shared__ double of_warp[MAX_BLOCK / WARP];
    value = lanes_sum(value);
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    return threadIdx.x < WARP
               ? lanes_sum(threadIdx.x < blockDim.x / WARP ? of_warp[threadIdx.x] : 0)
               : 0;
}

static __device__ void post(mailbox *box, double part) {
    unsigned long long inverted = ~__double_as_longlong(part);
    /* Only one NaN has all bits set, and another will do for it. */
    *box = inverted ? inverted : 1;
}

/* Leaves the box empty for the next launch. */
static __device__ double collect(mailbox *box) {
    unsigned long long inverted;
    while ((inverted = *box) == 0) {
    }
    *box = 0;
    return __longlong_as_double((long long)~inverted);
}

/* True in the one thread of the grid that holds the whole sum. The last block adds up the parts in
 * a fixed order; the others wait for nothing, so it cannot wait for ever. A counter of finished
 * blocks would cost two more trips to L2. */
static __device__ __forceinline__ bool grid_sum(mailbox *parts, double *value) {
    double part = *value = block_sum(*value);
    const unsigned last = gridDim.x - 1;
    if (blockIdx.x < last && threadIdx.x == 0)
        post(&parts[blockIdx.x], part);
    if (blockIdx.x < last || last == 0)
        return last == 0 && threadIdx.x == 0;
    part = threadIdx.x == 0 ? part : 0;
    for (unsigned block = threadIdx.x; block < last; block += blockDim.x)
        part += collect(&parts[block]);
    __syncthreads();
    *value = block_sum(part);
    return threadIdx.x == 0;
}

/* Packs per thread. One keeps the most threads busy; a lone stream of loads needs more in flight.
 */
#define OP_OPERANDS(name, operands, ...) operands,
BENCH_INLINE constexpr int packs_each(op_kind op, bool backward) {
    constexpr int operands[] = {ELEMENTWISE_OPS(OP_OPERANDS)};
    bool lone_stream = backward ? op == OP_copy || op == OP_sum : operands[op] == 1;
    return op == OP_sum && !backward ? 4 : lone_stream ? 2 : 1;
}

template <op_kind OP, bool BACKWARD, typename T>
static __global__ void __launch_bounds__(MAX_BLOCK)
    elementwise_kernel(const __grid_constant__ launch job) {
    typedef kernel_traits<OP, BACKWARD, T> traits;
    constexpr int WIDTH = ACCESS_BYTES / sizeof(T), EACH = packs_each(OP, BACKWARD);
    const int64_t packs = job.n / WIDTH, per_block = blockDim.x * EACH;
    const bool sums = traits::is_summed(job, 0) || traits::is_summed(job, 1);
    typename traits::real sum = 0;
    for (int64_t first = blockIdx.x * per_block + threadIdx.x; first < packs;
         first += gridDim.x * per_block) {
        pack<T, WIDTH> in[EACH][INPUT_SLOTS];
#pragma unroll
        for (int i = 0; i < EACH; i++)
            traits::load(job, smaller(first + i * blockDim.x, packs - 1), in[i]);
#pragma unroll
        for (int i = 0; i < EACH; i++)
            if (first + i * blockDim.x < packs)
                sum += traits::finish(job, first + i * blockDim.x, in[i]);
        if (!sums)
            break;
    }
    if (blockIdx.x == 0 && packs * WIDTH + threadIdx.x < job.n) {
        pack<T, 1> in[INPUT_SLOTS];
        traits::load(job, packs * WIDTH + threadIdx.x, in);
        sum += traits::finish(job, packs * WIDTH + threadIdx.x, in);
    }
    double total = sum;
    if (sums && grid_sum(job.parts, &total))
        *(T *)job.data.out[traits::is_summed(job, 0) ? 0 : 1] = (T)(typename traits::real)total;
}

typedef void (*kernel_function)(launch);

template <typename T> static kernel_function kernel_for(const elementwise *task) {
#define OP_KERNEL(name, ...)                                                                       \
    {elementwise_kernel<OP_##name, false, T>, elementwise_kernel<OP_##name, true, T>},
    static const kernel_function kernels[][2] = {ELEMENTWISE_OPS(OP_KERNEL)};
    return kernels[task->op][task->backward];
}

struct state {
    elementwise task;
    kernel_function kernel;
    unsigned grid, block;
};

static bench_status setup(bench_case *c, const bench_buffers *b) {
    state *s = (state *)(c->state = calloc(1, sizeof(state)));
    if (!s)
        return bench_error(c, "out of memory");
    const elementwise *task = &(s->task = elementwise_of(c));
    s->kernel = task->dtype == BENCH_F64   ? kernel_for<double>(task)
                : task->dtype == BENCH_F32 ? kernel_for<float>(task)
                : task->dtype == BENCH_F16 ? kernel_for<__half>(task)
                                           : kernel_for<__nv_bfloat16>(task);
    s->block = (unsigned)bench_int(c, "block");
    /* pow needs many registers, which smaller blocks share out better. */
    if (s->block == 0)
        s->block = task->op == OP_pow ? MAX_BLOCK / 2 : MAX_BLOCK;
    if (s->block % WARP != 0)
        return bench_unsupported(c, "block must be a multiple of %d", WARP);
    int64_t bytes = task->n * (int64_t)bench_dtype_bytes(task->dtype);
    int64_t grid =
        ceil_div(bytes, (int64_t)ACCESS_BYTES * packs_each(task->op, task->backward) * s->block);
    if (task->summed_outputs) {
        /* Only as many blocks as run at once, so that there are few parts to add. */
        int processors = 0, resident = 0;
        BENCH_TRY(cuda_attribute(c, cudaDevAttrMultiProcessorCount, &processors));
        CUDA_TRY(c, cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                        &resident, (const void *)s->kernel, (int)s->block, 0));
        /* With four packs each, half of them keep the memory busy, and finish closer together. */
        if (packs_each(task->op, task->backward) >= 4)
            resident = (int)ceil_div(resident, 2);
        /* A few passes of one block take less time than blocks need to meet. */
        grid = grid <= 2 ? 1 : smaller(grid, (int64_t)processors * resident);
        if (!bench_workspace(c, (size_t)grid * sizeof(mailbox)))
            return BENCH_UNSUPPORTED;
    }
    if (grid > INT32_MAX)
        return bench_unsupported(c, "n is too large for blocks of %u threads", s->block);
    s->grid = (unsigned)grid;
    return BENCH_OK;
}

static bench_status run(bench_case *c, const bench_buffers *b) {
    const state *s = (const state *)c->state;
    const launch job = {pointers_of(&s->task, b), s->task.n, s->task.scalar_inputs,
                        s->task.summed_outputs, (mailbox *)b->workspace};
    s->kernel<<<s->grid, s->block, 0, (cudaStream_t)b->stream>>>(job);
    return cuda_status(c, cudaGetLastError());
}

static void teardown(bench_case *c) {
    free(c->state);
}

static const bench_param tuning[] = {
    {"block", BENCH_INT, "0", "threads in a block, a multiple of 32; 0 suits the op", 0, MAX_BLOCK},
    BENCH_END};

static const bench_backend backends[] = {{.name = "gpu-cuda",
                                          .problem = "elementwise",
                                          .help = "one kernel with 16-byte accesses",
                                          .device = BENCH_CUDA,
                                          .setup = setup,
                                          .run = run,
                                          .teardown = teardown,
                                          .tuning = tuning},
                                         BENCH_END};

BENCH_PLUGIN(.backends = backends, .libraries = cuda_libraries)
