/* Hopper's asynchronous machinery: barriers, the copy engine (TMA) and warpgroup products (wgmma).
 * For plugins built with bench_plugin(... HOPPER). Shared memory goes by its 32-bit address. */
#ifndef COMMON_HOPPER_CUH
#define COMMON_HOPPER_CUH

#include "common/cuda_try.h"
#include "common/warp.cuh"

#include <cudaTypedefs.h>

#define HOPPER_INLINE static __device__ __forceinline__

constexpr int WARPGROUP_THREADS = 128, HOPPER_SHARED_BYTES = 227 << 10;

/* ---- On the host --------------------------------------------------------------------------- */

/* Call it before anything that touches a kernel: other GPUs have no code for them. */
static inline bench_status hopper_require(bench_case *c) {
    int major = 0, minor = 0;
    BENCH_TRY(cuda_attribute(c, cudaDevAttrComputeCapabilityMajor, &major));
    BENCH_TRY(cuda_attribute(c, cudaDevAttrComputeCapabilityMinor, &minor));
    if (major == 9 && minor == 0)
        return BENCH_OK;
    return bench_unsupported(c, "needs a Hopper GPU (compute capability 9.0), not %d.%d", major,
                             minor);
}

/* A tensor as the copy engine sees it, contiguous dimension first. Outside it, loads give zeros. */
typedef struct {
    CUtensorMapDataType type;
    const void *data; /* aligned to 16 bytes */
    cuuint32_t rank;
    cuuint64_t sizes[5];
    cuuint64_t stride_bytes[4]; /* from the second dimension on; multiples of 16 */
    cuuint32_t box[5];          /* what one copy moves: up to 256 each, a row within the swizzle */
    CUtensorMapSwizzle swizzle;
} tma_tensor;

/* Kernels take the map in a `const __grid_constant__` parameter. */
static inline bench_status tma_describe(bench_case *c, const tma_tensor &tensor, CUtensorMap *map) {
    /* Through the runtime, so that the plugin loads without a driver. */
    void *encode = NULL;
#if CUDART_VERSION >= 12050
    CUDA_TRY(c, cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000,
                                                 cudaEnableDefault));
#else
    CUDA_TRY(c, cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &encode, cudaEnableDefault));
#endif
    if (!encode)
        return bench_error(c, "the driver lacks cuTensorMapEncodeTiled");
    const cuuint32_t steps[5] = {1, 1, 1, 1, 1};
    CUresult status = ((PFN_cuTensorMapEncodeTiled_v12000)encode)(
        map, tensor.type, tensor.rank, (void *)tensor.data, tensor.sizes, tensor.stride_bytes,
        tensor.box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, tensor.swizzle,
        CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return status == CUDA_SUCCESS ? BENCH_OK
                                  : bench_error(c, "cuTensorMapEncodeTiled gave error %d", status);
}

/* ---- Threads, blocks and clusters ---------------------------------------------------------- */

HOPPER_INLINE uint32_t shared_address(const void *pointer) {
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/* The same place in another block of the cluster. */
HOPPER_INLINE uint32_t cluster_address(uint32_t address, uint32_t block) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    return address;
}

HOPPER_INLINE void cluster_sync(void) {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/* As __syncthreads, which has number 0, for some whole warps. */
HOPPER_INLINE void named_sync(int number, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

/* True in one lane of a converged warp. The compiler issues copies best under this condition. */
HOPPER_INLINE bool elect_one(void) {
    uint32_t elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(elected));
    return elected;
}

/* These move registers between whole warpgroups, in multiples of 8 for each thread. */
template <int COUNT> HOPPER_INLINE void registers_shrink(void) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> HOPPER_INLINE void registers_grow(void) {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

/* Spins until `ready()`, and traps after 2^36 cycles, over half a minute: no kernel may hang. Under
 * compute-sanitizer's racecheck, an honest wait can take seconds. */
template <typename Condition> HOPPER_INLINE void spin_until(Condition ready) {
    if (ready())
        return;
    uint32_t start, now;
    asm volatile("mov.u32 %0, %%clock_hi;" : "=r"(start));
    while (!ready()) {
        asm volatile("mov.u32 %0, %%clock_hi;" : "=r"(now));
        /* The same machine instruction as __trap, with which ptxas ignores registers_grow. */
        if (now - start > 16)
            __brkpt();
    }
}

/* ---- Barriers in shared memory, 8 bytes each ----------------------------------------------- */

/* Follow with mbarrier_init_fence, then __syncthreads or cluster_sync. */
HOPPER_INLINE void mbarrier_init(uint32_t barrier, uint32_t arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}

HOPPER_INLINE void mbarrier_init_fence(void) {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

HOPPER_INLINE void mbarrier_arrive(uint32_t barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Arrives, and makes the phase also wait for copies of so many bytes. */
HOPPER_INLINE void mbarrier_arrive_expect(uint32_t barrier, uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

/* Waits for the end of phase 0, 2, ... with parity 0. On a new barrier, parity 1 passes at once. */
HOPPER_INLINE void mbarrier_wait(uint32_t barrier, uint32_t parity) {
    spin_until([=] {
        uint32_t done;
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
                     "selp.u32 %0, 1, 0, p; }"
                     : "=r"(done)
                     : "r"(barrier), "r"(parity)
                     : "memory");
        return done != 0;
    });
}

/* ---- The copy engine. One thread issues a copy; coordinates go contiguous dimension first. -- */

/* Between a thread's stores to shared memory and the barrier after which TMA or wgmma reads them.
 */
HOPPER_INLINE void async_proxy_fence(void) {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Contiguous bytes; the addresses and the size are multiples of 16. */
HOPPER_INLINE void bulk_load(uint32_t to, const void *from, uint32_t bytes, uint32_t barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}

#define TMA_LOAD(rank, coordinates, ...)                                                           \
    asm volatile("cp.async.bulk.tensor." rank ".shared::cluster.global"                            \
                 ".mbarrier::complete_tx::bytes [%0], [%1, {" coordinates "}], [%2];" ::"r"(to),   \
                 "l"(map), "r"(barrier), __VA_ARGS__                                               \
                 : "memory")

/* A box lies in shared memory at a multiple of 128 bytes, or of 8 rows if it is swizzled. The first
 * coordinate must come to a multiple of 16 bytes. */
template <int RANK>
HOPPER_INLINE void tma_load(uint32_t to, const CUtensorMap *map, const int (&at)[RANK],
                            uint32_t barrier) {
    static_assert(RANK >= 2 && RANK <= 4);
    if constexpr (RANK == 2)
        TMA_LOAD("2d", "%3, %4", "r"(at[0]), "r"(at[1]));
    else if constexpr (RANK == 3)
        TMA_LOAD("3d", "%3, %4, %5", "r"(at[0]), "r"(at[1]), "r"(at[2]));
    else
        TMA_LOAD("4d", "%3, %4, %5, %6", "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]));
}

/* ---- Warpgroup products -------------------------------------------------------------------- */

/* Where a swizzle with rows of ROW_BYTES (32, 64 or 128) puts an offset into an aligned tile. */
template <int ROW_BYTES> static constexpr __host__ __device__ uint32_t swizzled(uint32_t offset) {
    return offset ^ (offset >> 3 & (ROW_BYTES - 16));
}

/* An operand in shared memory, swizzled in rows of ROW_BYTES; 16 means no swizzle. With k along the
 * rows, `stride_bytes` leads from 8 rows to the next 8, and `leading_bytes`, which counts only
 * without a swizzle, to the next 16 bytes of k. Adding n to a descriptor moves it by 16 n bytes. */
template <int ROW_BYTES>
HOPPER_INLINE uint64_t wgmma_descriptor(uint32_t address, uint32_t stride_bytes = 8 * ROW_BYTES,
                                        uint32_t leading_bytes = 16) {
    constexpr uint64_t mode = ROW_BYTES == 128 ? 1 : ROW_BYTES == 64 ? 2 : ROW_BYTES == 32 ? 3 : 0;
    return mode << 62 | (uint64_t)(stride_bytes >> 4) << 32 | (leading_bytes >> 4) << 16 |
           (address & 0x3ffff) >> 4;
}

/* Before the first product, and after any other use of a product's registers. */
HOPPER_INLINE void wgmma_fence(void) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

HOPPER_INLINE void wgmma_commit(void) {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> HOPPER_INLINE void wgmma_wait(void) {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving uses of the sums across a fence or a wait. */
template <int COUNT> HOPPER_INLINE void wgmma_pin(float (&sums)[COUNT]) {
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        asm volatile("" : "+f"(sums[i])::"memory");
}

/* For a wgmma's asm statement: its first operands as text, and an array as those operands. */
#define WGMMA_TEXT_8 "%0,%1,%2,%3,%4,%5,%6,%7"
#define WGMMA_TEXT_16 WGMMA_TEXT_8 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define WGMMA_TEXT_32                                                                              \
    WGMMA_TEXT_16 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define WGMMA_TEXT_64                                                                              \
    WGMMA_TEXT_32 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"               \
                  ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define WGMMA_TEXT_128                                                                             \
    WGMMA_TEXT_64 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"               \
                  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"               \
                  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"   \
                  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126"    \
                  ",%127"
#define WGMMA_SUMS_4(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define WGMMA_SUMS_8(d, i) WGMMA_SUMS_4(d, i), WGMMA_SUMS_4(d, i + 4)
#define WGMMA_SUMS_16(d, i) WGMMA_SUMS_8(d, i), WGMMA_SUMS_8(d, i + 8)
#define WGMMA_SUMS_32(d, i) WGMMA_SUMS_16(d, i), WGMMA_SUMS_16(d, i + 16)
#define WGMMA_SUMS_64(d, i) WGMMA_SUMS_32(d, i), WGMMA_SUMS_32(d, i + 32)
#define WGMMA_SUMS_128(d, i) WGMMA_SUMS_64(d, i), WGMMA_SUMS_64(d, i + 64)

#endif
