/* The product warps of the persistent kernel. */
#ifndef LSTM_PRODUCTS_CUH
#define LSTM_PRODUCTS_CUH

#include "lstm/block.cuh"

HOPPER_INLINE void multiply_add(float (&sums)[4], const uint32_t (&weights)[4], uint32_t low,
                                uint32_t high) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(weights[0]), "r"(weights[1]), "r"(weights[2]), "r"(weights[3]), "r"(low), "r"(high));
}

/* One band by one chunk: [gates 0 and 1, or 2 and 3][half of each piece][register]. */
typedef uint32_t band_weights[2][2][4];

/* A product takes k in another order than a piece has it, which is harmless, as both of its
 * operands are read alike. */
HOPPER_INLINE void load_band(band_weights &weights, const uint4 *first_gate, int row_pieces) {
#pragma unroll
    for (int gate = 0; gate < GATES; gate++) {
        uint4 piece = __ldg(first_gate + gate * row_pieces);
        weights[gate / 2][0][gate % 2] = piece.x;
        weights[gate / 2][0][gate % 2 + 2] = piece.y;
        weights[gate / 2][1][gate % 2] = piece.z;
        weights[gate / 2][1][gate % 2 + 2] = piece.w;
    }
}

/* Gives each lane the four gates of one unit in each band, for two entries. */
template <int BANDS, int CHUNKS>
HOPPER_INLINE void multiply_tile(const band_weights (&weights)[BANDS][CHUNKS],
                                 const uint4 (&h)[CHUNKS], float4 (&gates)[BANDS][2]) {
    /* It takes four independent sums to keep the tensor cores busy. */
    constexpr int CHAINS = 2 / BANDS;
    float sums[BANDS][CHAINS][2][4] = {};
#pragma unroll
    for (int k = 0; k < 2 * CHUNKS; k++)
#pragma unroll
        for (int i = 0; i < 2 * BANDS; i++)
            multiply_add(sums[i / 2][k % CHAINS][i % 2], weights[i / 2][k / 2][i % 2][k % 2],
                         k % 2 ? h[k / 2].z : h[k / 2].x, k % 2 ? h[k / 2].w : h[k / 2].y);
#pragma unroll
    for (int i = 0; i < 2 * BANDS; i++) {
        auto sum = [&](int gate) {
            const auto &chains = sums[i / 2];
            int at = gate % 2 * 2 + i % 2;
            return CHAINS == 1 ? chains[0][gate / 2][at]
                               : chains[0][gate / 2][at] + chains[CHAINS - 1][gate / 2][at];
        };
        gates[i / 2][i % 2] = {sum(0), sum(1), sum(2), sum(3)};
    }
}

template <typename L>
HOPPER_INLINE void run_products(const sweep_part &part, typename L::storage &shared, uint4 *slots,
                                batch_slice slice) {
    constexpr int ROW_PIECES = L::CHUNKS * CHUNK_PIECES;
    int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    int split = warp % L::SPLITS, first_chunk = split * L::WARP_CHUNKS;
    int first_place = warp / L::SPLITS * L::BANDS * BAND_UNITS + lane / 4;
    band_weights weights[L::BANDS][L::WARP_CHUNKS];
#pragma unroll
    for (int band = 0; band < L::BANDS; band++) {
        int place = first_place + band * BAND_UNITS;
        int unit = blockIdx.x * L::UNITS + place % L::PAIRS * 2 + place / L::PAIRS;
        const uint4 *row = (const uint4 *)part.weights + unit * GATES * ROW_PIECES;
#pragma unroll
        for (int i = 0; i < L::WARP_CHUNKS; i++)
            load_band(weights[band][i], row + (first_chunk + i) * CHUNK_PIECES + lane % 4,
                      ROW_PIECES);
    }
    typename L::exchange::receiver receiver(shared.h, slots, slice, first_chunk * WARP + lane);
    float4 *sums = kept_shared(shared.sums + split * L::SPLIT_SUMS + lane % 4 * 2 * L::ENTRY_SUMS +
                               first_place);
    const uint32_t ready = kept(shared_address(shared.ready));
    const int steps = kept(part.steps), tiles = kept(slice.tiles);
    for (turn at = {}; at.step < steps; at = at.next(tiles)) {
        int crew = at.tile % (unsigned)CREWS;
        mbarrier_wait(ready + at.slot() * sizeof(uint64_t), at.parity());
        uint4 h[L::WARP_CHUNKS];
        receiver.receive(at, h);
        float4 gates[L::BANDS][2];
        multiply_tile(weights, h, gates);
#pragma unroll
        for (int i = 0; i < 2 * L::BANDS; i++)
            sums[crew * L::CREW_SUMS + i % 2 * L::ENTRY_SUMS + i / 2 * BAND_UNITS] =
                gates[i / 2][i % 2];
        asm volatile("bar.arrive %0, %1;" ::"r"(1 + crew), "n"(PRODUCT_THREADS + L::CREW_THREADS)
                     : "memory");
    }
    __pipeline_wait_prior(0);
}

#endif
