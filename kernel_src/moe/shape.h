/* The tile of one product in the moe family, and how a block finds its rows.
 *
 * A tile has TILE_M choices of one expert, and N lines of that expert's weights. With the gate in
 * halves, the first half of the lines are gate rows and the second half their up rows, so that a
 * block has all that its activations need. The waves split the rows, the lines and each step of k.
 */
#pragma once

#include "moe/sort.h"
#include "tile/shared.h"

typedef matrix_instruction<OPERAND_TYPE, 16> mma;

/* Shared memory starts with the tile's list of choices, in which -1 is none. */
constexpr int LIST_BYTES = 1024;

template <bool IS_UP, int LINES, int DEPTH, int WAVES_DOWN, int WAVES_ACROSS, int WAVES_DEEP,
          int STEPS_IN_FLIGHT, int ROWS = TILE_M>
struct product_shape : layer_product<IS_UP> {
    typedef layer_product<IS_UP> layer;
    static constexpr int M = ROWS, N = LINES, K = DEPTH;
    static constexpr int COLUMNS = N / layer::HALVES, RING = STEPS_IN_FLIGHT;
    static constexpr int M_WAVES = WAVES_DOWN, N_WAVES = WAVES_ACROSS, K_WAVES = WAVES_DEEP;
    static constexpr int BLOCK = M_WAVES * N_WAVES * K_WAVES * WAVE_LANES;
    static constexpr int WAVE_M = M / M_WAVES, WAVE_N = N / N_WAVES;
    static constexpr int WAVE_SLICES =
        K * VALUE_BITS<OPERAND_TYPE> / 8 / K_WAVES / mma::SLICE_BYTES;

    /* An expert's last tile is often nearly empty, so a tall shape has a second form for it. */
    static constexpr int FEWEST_ROWS = M_WAVES * mma::M;
    typedef product_shape<IS_UP, N, K, M_WAVES, N_WAVES, K_WAVES, RING,
                          M >= 4 * FEWEST_ROWS ? FEWEST_ROWS : M>
        short_shape;

    typedef accumulator_tile<OPERAND_TYPE, WAVE_M, WAVE_N> wave_sums;
    template <element_type TYPE, int COUNT>
    using shared_lines = shared_tile<TYPE, COUNT, TYPE == TYPE_FP4 ? K / 2 : K>;

    /* The row of the expert's weights that a line of a tile holds, or -1 past the last. */
    DEVICE int row_of_line(const moe_product &product, int column_tile, uint32 line)
    {
        const int column =
            column_tile * COLUMNS + (layer::IN_HALVES ? line % COLUMNS : line / layer::HALVES);
        const int half = layer::IN_HALVES ? line / COLUMNS : line % layer::HALVES;
        return column < product.columns ? layer::weight_row(product, column, half) : -1;
    }
};

/* Where a wave's share of the tile starts. */
struct wave_place {
    int wave, row, line, k_index;

    template <typename SHAPE> DEVICE wave_place find()
    {
        const uint32 wave = wave_index(), across = SHAPE::N_WAVES;
        return {(int)wave, (int)(wave / across % SHAPE::M_WAVES * SHAPE::WAVE_M),
                (int)(wave % across * SHAPE::WAVE_N),
                SHAPE::K_WAVES > 1 ? (int)(wave / across / SHAPE::M_WAVES) : 0};
    }
};

DEVICE int listed_choice(uint32 list, int row)
{
    return shared_read<4>(list + 4 * row).word[0];
}

/* The sum of the first `count` flags, which are bytes of 0 or 1. */
DEVICE int count_flags(uint32 flags, uint32 count)
{
    uint32 sums = shared_read<4>(flags + count / 4 * 4).word[0] & (1u << count % 4 * 8) - 1;
    for (uint32 word = 0; word < count / 4; word++)
        sums += shared_read<4>(flags + 4 * word).word[0];
    return sums * 0x01010101 >> 24;
}

/* With no sort there are blocks for each choice, which compare its expert with all the others. Of
 * an expert's choices, every TILE_M-th takes itself and the next ones. The rest get no rows. */
template <int BLOCK>
DEVICE expert_tile list_unsorted(const moe_routing &routing, int choice, int column_tile,
                                 uint32 list)
{
    constexpr int ROUNDS = DIVIDE_UP(MOE_MOST_UNSORTED, BLOCK);
    const uint32 flags = list + LIST_BYTES;
    int ids[ROUNDS];
    UNROLL
    for (int i = 0; i < ROUNDS; i++)
        ids[i] = i * BLOCK + thread_index() < routing.choices
                     ? read_int(routing.ids, i * BLOCK + thread_index())
                     : -1;
    const int expert = expert_of(routing, choice);
    if (expert < 0)
        return {};
    bool matches[ROUNDS];
    UNROLL
    for (int i = 0; i < ROUNDS; i++) {
        matches[i] = local_expert(routing, ids[i]) == expert;
        shared_write<1>(flags + i * BLOCK + thread_index(), {{matches[i]}});
    }
    if (thread_index() < TILE_M)
        shared_write<4>(list + 4 * thread_index(), {{~0u}});
    block_barrier<BLOCK>();
    const int rank = count_flags(flags, choice);
    if (rank % TILE_M)
        return {};
    UNROLL
    for (int i = 0; i < ROUNDS; i++) {
        const int other = i * BLOCK + thread_index();
        const int row = matches[i] && other >= choice ? count_flags(flags, other) - rank : TILE_M;
        if (row < TILE_M)
            shared_write<4>(list + 4 * row, {{(uint32)other}});
    }
    return {expert, choice, TILE_M, column_tile};
}

/* Finds the block's tile, and lists its choices. The block has no work if `rows` is not positive.
 * With no sort the second product runs backwards, to start on the weights that were prefetched. */
template <typename SHAPE>
DEVICE expert_tile list_rows(const moe_routing &routing, uint32 across, uint32 list)
{
    expert_tile tile;
    if (routing.sorted) {
        tile = sorted_tile(routing, block_index(), across);
        const int row = thread_index();
        if (row < TILE_M)
            shared_write<4>(list + 4 * row,
                            {{row < tile.rows ? read_int(routing.order, tile.first + row) : ~0u}});
    } else {
        const int slot = block_index() / across;
        tile = list_unsorted<SHAPE::BLOCK>(routing, SHAPE::UP ? slot : routing.choices - 1 - slot,
                                           block_index() % across, list);
    }
    block_barrier<SHAPE::BLOCK>();
    return {(int)uniform(tile.expert), (int)uniform(tile.first), (int)uniform(tile.rows),
            (int)uniform(tile.column_tile)};
}
