/* Brings one step of the weight_only family to shared memory: a swizzled tile of A, and then the
 * bytes of each strip of the weights as they are.
 *
 * A stage is filled in order, 16 bytes by each lane, so a direct load and a load through registers
 * use the same addresses. What lies past the end of an operand is zero, and is not read. */
#pragma once

#include "tile/shared.h"
#include "weight_only/weights.h"

typedef shared_tile<INPUT_TYPE, TILE_M, TILE_K> shared_rows;

constexpr int WAVE_BYTES = 16 * WAVE_LANES, ROUND_BYTES = 16 * THREADS;

/* Where a lane's 16 bytes come from. They exist if `depth` is less than what is left of k. */
struct piece_source {
    uint32 offset;
    int depth;
};

constexpr int NEVER = 0x7FFFFFFF;

template <bool IS_A> struct stage_part {
    static constexpr int USED_BYTES = IS_A ? shared_rows::BYTES : TILE_STRIPS * STRIP_STEP_BYTES;
    static constexpr int BYTES = DIVIDE_UP(USED_BYTES, WAVE_BYTES) * WAVE_BYTES;
    static constexpr int ROUNDS = DIVIDE_UP(BYTES, ROUND_BYTES), FULL_ROUNDS = BYTES / ROUND_BYTES;

    struct fetched {
        packet<16> pieces[ROUNDS];
    };

    const char *start;
    int depth; /* of the work item, in values of k for A and in blocks for the weights */
    piece_source sources[ROUNDS];

    MEMBER stage_part(const work_item &item, const item_weights &weights)
    {
        const subproblem &gemm = item.gemm;
        const int first_k = item.first_step * TILE_K;
        start =
            IS_A ? gemm.a + (item.origin.row * gemm.lda + first_k) * INPUT_BYTES : weights.at(0, 0);
        depth = IS_A ? MIN(gemm.k - first_k, item.steps * TILE_K) : weights.blocks;
        UNROLL
        for (int round = 0; round < ROUNDS; round++) {
            constexpr uint32 LINE_BYTES = IS_A ? STEP_BYTES : STRIP_STEP_BYTES;
            const uint32 byte = round * ROUND_BYTES + 16 * thread_index(), line = byte / LINE_BYTES;
            const uint32 along = byte % LINE_BYTES ^ (IS_A ? 16 * shared_rows::swizzle(line) : 0);
            const uint32 pitch =
                IS_A ? gemm.lda * INPUT_BYTES : weights.matrix.blocks() * weight_type::BLOCK_BYTES;
            const bool inside = (int)line < (IS_A ? gemm.m - item.origin.row : weights.strips);
            sources[round] = {
                line * pitch + along,
                inside ? (int)(along / (IS_A ? INPUT_BYTES : weight_type::BLOCK_BYTES)) : NEVER};
        }
    }

    /* The last round may not need every wave. */
    DEVICE bool takes_part(int round, int wave)
    {
        return round < FULL_ROUNDS || round * ROUND_BYTES + wave * WAVE_BYTES < BYTES;
    }

    MEMBER const char *base(int step) const
    {
        return start + (int64)step * (IS_A ? STEP_BYTES : STRIP_STEP_BYTES);
    }

    MEMBER int left(int step) const
    {
        return depth - step * (IS_A ? TILE_K : STEP_BLOCKS);
    }

    MEMBER packet<16> fetch_elements(int step, piece_source from) const
    {
        packet<16> piece = {};
        UNROLL
        for (int i = 0; i < 8; i++)
            piece.word[i / 2] |=
                buffer_load<2>(base(step), true, from.offset + 2 * i, from.depth < left(step) - i)
                    .word[0]
                << i % 2 * 16;
        return piece;
    }

    MEMBER void fetch(fetched &to, int step, int wave) const
    {
        UNROLL
        for (int round = 0; round < ROUNDS; round++) {
            const piece_source from = sources[round];
            to.pieces[round] =
                IS_A && VECTOR_A == 1 && takes_part(round, wave)
                    ? fetch_elements(step, from)
                    : buffer_load<16>(base(step), true, from.offset,
                                      takes_part(round, wave) & (from.depth < left(step)));
        }
    }

    DEVICE void store(const fetched &from, uint32 address, int wave)
    {
        UNROLL
        for (int round = 0; round < ROUNDS; round++)
            if (takes_part(round, wave))
                shared_write(address + round * ROUND_BYTES + 16 * thread_index(),
                             from.pieces[round]);
    }

#if DIRECT_LOADS
    MEMBER void copy(uint32 address, int step, int wave) const
    {
        UNROLL
        for (int round = 0; round < ROUNDS; round++)
            if (takes_part(round, wave))
                buffer_copy(base(step), true, sources[round].offset,
                            sources[round].depth < left(step),
                            address + round * ROUND_BYTES + wave * WAVE_BYTES);
    }
#endif
};

constexpr int WEIGHTS_OFFSET = stage_part<true>::BYTES;
constexpr int STAGE_BYTES = WEIGHTS_OFFSET + stage_part<false>::BYTES;
