/* Two ways for the blocks of a team to hand each other h.
 *
 * h travels in pieces of 16 bytes: 8 units of one batch entry, in f16. A tile's h lies as
 * [chunk of 32 units][entry][piece], so a warp that reads a chunk, one piece to a lane, has the
 * right-hand operands of two tensor-core products.
 *
 * Senders and receivers are called by whole warps; a receiver for every turn in order, once that
 * turn's barrier has opened. A sending thread has a pair of units of one entry, and `pair` counts
 * through a block's pairs, entry by entry.
 *
 * Steps take turns with two slots, and nobody reports having read one: a block sends for step s + 2
 * only after it has all of step s + 1, which each block sent after it had read step s. */
#ifndef LSTM_EXCHANGE_CUH
#define LSTM_EXCHANGE_CUH

#include "common/hopper.cuh"
#include "lstm/persistent.h"

#include <cuda_pipeline_primitives.h>

constexpr int PIECE_UNITS = 8, CHUNK_UNITS = 32, CHUNK_PIECES = CHUNK_UNITS / PIECE_UNITS;
constexpr int SLOTS = 2;
/* The warps that receive h. */
constexpr int PRODUCT_WARPS = 8, PRODUCT_THREADS = PRODUCT_WARPS * WARP;
constexpr uint32_t ALL_LANES = 0xffffffff;

/* The batch entries of one team. */
struct batch_slice {
    int first, entries, tile_entries, tiles;

    __device__ int live_entries(int tile) const {
        return min(tile_entries, entries - tile * tile_entries);
    }
    /* How many tiles have this entry; they are the first ones. */
    __device__ int tiles_with(int entry) const {
        return entry < tile_entries ? (entries - entry + tile_entries - 1) / tile_entries : 0;
    }
};

/* Counts through the steps, and within each through the tiles. */
struct turn {
    int step, tile;

    /* Of those who take every `stride`-th tile from `first`. */
    __device__ turn next(int tiles, int first = 0, int stride = 1) const {
        return tile + stride < tiles ? turn{step, tile + stride} : turn{step + 1, first};
    }
    __device__ int slot() const {
        return tile * SLOTS + step % (unsigned)SLOTS;
    }
    /* Tells this use of the slot from the one before. */
    __device__ uint32_t parity() const {
        return step / (unsigned)SLOTS % 2;
    }
};

/* Makes the compiler keep a value in a register. Otherwise it works it out anew after each wait,
 * from special registers and parameters, and those cycles add to every step. */
HOPPER_INLINE uint32_t kept(uint32_t value) {
    return __shfl_sync(ALL_LANES, value, threadIdx.x % WARP);
}

template <typename T> HOPPER_INLINE T *kept_shared(T *pointer) {
    return (T *)__cvta_shared_to_generic(kept(shared_address(pointer)));
}

/* From two units in each lane, the piece that four lanes hold together. */
HOPPER_INLINE uint4 gather_piece(uint32_t pair, int first_lane) {
    return {__shfl_sync(ALL_LANES, pair, first_lane), __shfl_sync(ALL_LANES, pair, first_lane + 1),
            __shfl_sync(ALL_LANES, pair, first_lane + 2),
            __shfl_sync(ALL_LANES, pair, first_lane + 3)};
}

/* Each block stores its chunk in the shared memory of all; the turn's barrier counts the bytes. */
template <int UNITS, int CHUNKS, int WARP_CHUNKS> struct cluster_exchange {
    static_assert(UNITS == CHUNK_UNITS);
    static constexpr bool CLUSTERED = true;
    static constexpr int MAX_TILES = 8, SLOT_PIECES = CHUNKS * WARP;

    struct storage {
        uint4 pieces[MAX_TILES * SLOTS * SLOT_PIECES];
    };

    /* By all threads. Padding stays zero for good. */
    static __device__ void open(storage &shared, batch_slice slice) {
        for (int i = threadIdx.x; i < slice.tiles * SLOTS * SLOT_PIECES; i += blockDim.x)
            shared.pieces[i] = {};
        mbarrier_init_fence();
        cluster_sync();
    }

    static __device__ uint32_t counted_bytes(int entries) {
        return gridDim.x * entries * CHUNK_PIECES * sizeof(uint4);
    }

    /* A warp has 8 pieces, so it serves 4 blocks at a time. */
    struct sender {
        static constexpr int WARP_PIECES = WARP / 4, ROUNDS = CHUNKS / 4;
        int first_lane, live_tiles;
        bool in_last_round; /* only that one can be short of blocks */
        uint32_t to[ROUNDS], barriers[ROUNDS];

        __device__ sender(storage &shared, uint64_t *ready, uint4 *, batch_slice slice, int pair)
            : first_lane(pair % WARP_PIECES * 4) {
            int piece = pair / WARP * WARP_PIECES + pair % WARP_PIECES;
            live_tiles = kept(slice.tiles_with(piece / CHUNK_PIECES));
            uint32_t own = shared_address(&shared.pieces[blockIdx.x * WARP + piece]);
#pragma unroll
            for (int i = 0; i < ROUNDS; i++) {
                uint32_t block = i * 4 + pair % WARP / WARP_PIECES;
                in_last_round = block < gridDim.x;
                to[i] = kept(cluster_address(own, block % gridDim.x));
                barriers[i] = kept(cluster_address(shared_address(ready), block % gridDim.x));
            }
        }

        __device__ void send(turn at, uint32_t h) const {
            uint32_t barrier = at.slot() * sizeof(uint64_t);
            uint4 piece = gather_piece(h, first_lane);
            if (at.tile < live_tiles)
#pragma unroll
                for (int i = 0; i < ROUNDS; i++)
                    if (i < ROUNDS - 1 || in_last_round)
                        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
                                     " [%0], {%1, %2, %3, %4}, [%5];"
                                     :
                                     : "r"(to[i] + at.slot() * SLOT_PIECES * (int)sizeof(uint4)),
                                       "r"(piece.x), "r"(piece.y), "r"(piece.z), "r"(piece.w),
                                       "r"(barriers[i] + barrier)
                                     : "memory");
        }
    };

    struct receiver {
        const uint4 *pieces;

        __device__ receiver(storage &shared, uint4 *, batch_slice, int first_piece)
            : pieces(kept_shared(shared.pieces + first_piece)) {}

        __device__ void receive(turn at, uint4 (&h)[WARP_CHUNKS]) const {
            const uint4 *from = pieces + at.slot() * SLOT_PIECES;
#pragma unroll
            for (int i = 0; i < WARP_CHUNKS; i++)
                h[i] = from[i * WARP];
        }
    };
};

/* Each block stores its pieces once in global memory, where the others poll them. The last bit of a
 * piece's first value says which step it is from, so no fence and no second trip to L2 is needed.
 * Hopper moves these 16 bytes as one, by the same instructions as for atomic .b128 accesses. */
template <int UNITS, int CHUNKS, int WARP_CHUNKS> struct l2_exchange {
    static constexpr bool CLUSTERED = false;
    static constexpr int MAX_TILES = 32, SLOT_PIECES = CHUNKS * WARP;
    static constexpr int MAX_AHEAD = 2, STAGE_PIECES = WARP_CHUNKS * PRODUCT_THREADS;

    struct storage {
        uint4 early[MAX_AHEAD * STAGE_PIECES];
    };

    static __device__ void open(storage &shared, batch_slice) {
        for (int i = threadIdx.x; i < MAX_AHEAD * STAGE_PIECES; i += blockDim.x)
            shared.early[i] = {};
        __syncthreads();
    }

    static __device__ uint32_t counted_bytes(int) {
        return 0;
    }

    /* Zeroed memory must not pass for the first step. */
    static __device__ uint32_t flag(turn at) {
        return at.parity() ^ 1;
    }

    struct sender {
        uint4 *to;
        int first_lane, live_tiles;

        __device__ sender(storage &, uint64_t *, uint4 *pieces, batch_slice slice, int pair)
            : first_lane(kept(pair % WARP / 4 * 4)) {
            int entry = pair / (UNITS / 2), unit = blockIdx.x * UNITS + pair % (UNITS / 2) * 2;
            to = pieces + kept(unit / CHUNK_UNITS * WARP + entry * CHUNK_PIECES +
                               unit % CHUNK_UNITS / PIECE_UNITS);
            live_tiles = kept(unit % PIECE_UNITS == 0 ? slice.tiles_with(entry) : 0);
        }

        __device__ void send(turn at, uint32_t h) const {
            uint4 piece = gather_piece(h, first_lane);
            asm volatile("{ .reg .pred p; setp.lt.s32 p, %5, %6;"
                         "@p st.relaxed.gpu.global.v4.b32 [%0], {%1, %2, %3, %4}; }"
                         :
                         : "l"(to + at.slot() * SLOT_PIECES), "r"((h & ~1U) | flag(at)),
                           "r"(piece.y), "r"(piece.z), "r"(piece.w), "r"(at.tile), "r"(live_tiles)
                         : "memory");
        }
    };

    /* With enough tiles, an h is there some turns before its own, and is fetched meanwhile. */
    struct receiver {
        const uint4 *pieces;
        uint4 *early;
        int tiles, ahead, stage = 0, live_tiles[WARP_CHUNKS];
        turn coming;

        __device__ receiver(storage &shared, uint4 *all, batch_slice slice, int first_piece)
            : pieces(all + kept(first_piece)), early(kept_shared(shared.early + threadIdx.x)),
              tiles(slice.tiles), ahead(tiles >= 6 ? 2 : tiles == 5), coming{0, ahead} {
#pragma unroll
            for (int i = 0; i < WARP_CHUNKS; i++) {
                int chunk = first_piece / WARP + i, lane = first_piece % WARP;
                bool padding =
                    chunk * CHUNK_UNITS + lane % CHUNK_PIECES * PIECE_UNITS >= gridDim.x * UNITS;
                live_tiles[i] = kept(padding ? 0 : slice.tiles_with(lane / CHUNK_PIECES));
            }
        }

        __device__ void poll(turn at, uint4 (&h)[WARP_CHUNKS]) const {
            const uint4 *from = pieces + at.slot() * SLOT_PIECES;
#pragma unroll
            for (int i = 0; i < WARP_CHUNKS; i++)
                asm volatile("{ .reg .pred p; setp.lt.s32 p, %5, %6;"
                             "@p ld.relaxed.gpu.global.v4.b32 {%0, %1, %2, %3}, [%4]; }"
                             : "+r"(h[i].x), "+r"(h[i].y), "+r"(h[i].z), "+r"(h[i].w)
                             : "l"(from + i * WARP), "r"(at.tile), "r"(live_tiles[i])
                             : "memory");
        }

        __device__ bool has_arrived(turn at, const uint4 (&h)[WARP_CHUNKS]) const {
            uint32_t stale = 0;
#pragma unroll
            for (int i = 0; i < WARP_CHUNKS; i++)
                stale |= (h[i].x ^ flag(at)) & (at.tile < live_tiles[i]);
            return __all_sync(ALL_LANES, !stale);
        }

        __device__ uint4 *early_piece(int chunk) const {
            return early + stage * STAGE_PIECES + chunk * PRODUCT_THREADS;
        }

        /* These copies bypass L1. */
        __device__ void fetch_early() {
            const uint4 *from = pieces + coming.slot() * SLOT_PIECES;
#pragma unroll
            for (int i = 0; i < WARP_CHUNKS; i++)
                if (coming.tile < live_tiles[i])
                    __pipeline_memcpy_async(early_piece(i), from + i * WARP, sizeof(uint4));
            __pipeline_commit();
            coming = coming.next(tiles);
            stage = ahead - 1 - stage;
        }

        __device__ void receive(turn at, uint4 (&h)[WARP_CHUNKS]) {
#pragma unroll
            for (int i = 0; i < WARP_CHUNKS; i++)
                h[i] = {};
            if (ahead > 0) {
                if (ahead == 1)
                    __pipeline_wait_prior(0);
                __pipeline_wait_prior(MAX_AHEAD - 1);
#pragma unroll
                for (int i = 0; i < WARP_CHUNKS; i++)
                    h[i] = *early_piece(i);
            }
            if (ahead == 0 || !has_arrived(at, h)) {
                spin_until([&] {
                    poll(at, h);
                    return has_arrived(at, h);
                });
            }
            if (ahead > 0)
                fetch_early();
        }
    };
};

#endif
