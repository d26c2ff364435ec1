/* The waves of a row copy it to shared memory, and quantize it there while the first weights are on
 * their way. Every block does so for itself, which for so few rows is faster than a launch.
 *
 * A team of 16 lanes takes a segment of 128 values. A row is padded to whole segments with zeros. A
 * quantized segment has its codes in the first half of its place, and then its scale. */
#pragma once

#include "moe/few_rows_tile.h"
#include "moe/quantize.h"

constexpr int SEGMENT_BYTES = 2 * SCALE_BLOCK_VALUES, SEGMENT_SCALE_OFFSET = SEGMENT_BYTES / 2;

template <typename TILE> struct staged_row {
    static constexpr int TEAM = SCALE_BLOCK_VALUES / MOE_VECTOR, WAVE_TEAMS = WAVE_LANES / TEAM;
    static constexpr int TEAMS = TILE::K_WAVES * WAVE_TEAMS;

    const TILE &tile;
    const int depth, segments, team, member;
    const uint32 shared, address;
    uint32 most = 0; /* the largest magnitude that the lane has copied */

    MEMBER staged_row(const moe_product &product, const TILE &of_block, uint32 memory)
        : tile(of_block), depth(tile.choice < 0 ? 0 : product.depth),
          segments(DIVIDE_UP((uint32)depth, SCALE_BLOCK_VALUES)), team(lane_index() / TEAM),
          member(lane_index() % TEAM), shared(memory),
          address(shared + TILE::ROWS_OFFSET + tile.row * segments * SEGMENT_BYTES)
    {
    }

    MEMBER void copy(const char *from)
    {
        constexpr int STRIDE = TEAMS * SEGMENT_BYTES;
        const int end = segments * SEGMENT_BYTES;
        NO_UNROLL
        for (int of_wave = tile.k_index * WAVE_TEAMS * SEGMENT_BYTES; of_wave < end;
             of_wave += MOE_LANE_VECTORS * STRIDE) {
            const int first = of_wave + 16 * lane_index();
            packet<16> bits[MOE_LANE_VECTORS];
            UNROLL
            for (int i = 0; i < MOE_LANE_VECTORS; i++)
                bits[i] =
                    buffer_load<16>(from + i * STRIDE, true, first, first + i * STRIDE < 2 * depth);
            UNROLL
            for (int i = 0; i < MOE_LANE_VECTORS; i++) {
                most = largest_magnitude(bits[i], most);
                if (first + i * STRIDE < end)
                    shared_write(address + first + i * STRIDE, bits[i]);
            }
        }
    }

    /* The waves exchange their largest magnitudes where the sums will later lie. */
    MEMBER uint32 largest_in_row() const
    {
        const uint32 of_wave = largest_in_team(most, WAVE_LANES),
                     first = shared + 4 * tile.row * TILE::K_WAVES;
        if (lane_index() == 0)
            shared_write<4>(first + 4 * tile.k_index, {{of_wave}});
        block_barrier<TILE::BLOCK>();
        uint32 of_row = 0;
        UNROLL
        for (int i = 0; i < TILE::K_WAVES; i++) {
            const uint32 other = shared_read<4>(first + 4 * i).word[0];
            of_row = MAX(of_row, other);
        }
        return of_row;
    }

    /* Each lane takes the vectors that it has copied. Returns the scale of the whole row, or 1. */
    MEMBER float quantize() const
    {
        const quantizer of_row(SCALED_SUMS ? largest_in_row() : 0);
        NO_UNROLL
        for (int first = tile.k_index * WAVE_TEAMS; first < segments; first += TEAMS) {
            const bool exists = first + team < segments;
            const uint32 segment = address + (first + team) * SEGMENT_BYTES;
            const packet<16> bits = exists ? shared_read<16>(segment + 16 * member) : packet<16>{};
            const quantizer rule =
                SCALED_SUMS ? of_row : quantizer(largest_in_team(largest_magnitude(bits, 0), TEAM));
            wave_barrier();
            if (exists)
                shared_write(segment + MOE_VECTOR * member, rule.codes(bits));
            if (exists && member == 0 && !SCALED_SUMS)
                shared_write<4>(segment + SEGMENT_SCALE_OFFSET, {{float_bits(rule.scale)}});
        }
        return SCALED_SUMS ? of_row.scale : 1;
    }
};
