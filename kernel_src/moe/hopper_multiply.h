/* The moe_hopper family's main loops. The weights are wgmma's first operand, and the tile's rows
 * its second, so that a tile can have any multiple of 16 rows.
 *
 * A consumer has two bands of 64 lines of weights. With a gate they are gate lines and their up
 * lines, and each thread has both sums of its outputs. Otherwise each warp has 32 neighbouring
 * lines: plain bands take turns every 8 lines, and packed ones every strip. */
#pragma once

#include "arch/ptx_wgmma_registers.h"
#include "moe/hopper_layout.h"

/* The sums of one tile, of which the first WIDTH rows are multiplied. */
template <typename PRODUCT, int WIDTH> struct tile_multiplier {
    static constexpr int SLICES = 4;

    const int consumer, warp;
    warpgroup_accumulator<OPERAND_TYPE, 128, WIDTH> sums;

    MEMBER explicit tile_multiplier(int wave) : consumer(wave / 4), warp(wave % 4)
    {
    }

    MEMBER tma_slice<OPERAND_TYPE, ROW_MAJOR> weight_slice(const stage_ring &stages, int band,
                                                           int slice) const
    {
        constexpr uint64 EIGHT_MORE_LINES = 8 * BOX_LINE_BYTES / 16ull << 32;
        if (PRODUCT::GATED)
            return stages.weights().slice(128 * band + 64 * consumer, slice);
        return {stages.weights().slice(128 * consumer + 8 * band, slice).descriptor +
                EIGHT_MORE_LINES};
    }

    /* One step's products are in flight while the last step's stage is released. */
    MEMBER void multiply_steps(stage_ring &stages, int steps)
    {
        uint32 last_stage = 0;
        zero(sums);
        NO_UNROLL
        for (int step = 0; step < steps; step++, stages.advance()) {
            mbarrier_wait(stages.full(), stages.parity);
            wgmma_fence();
            UNROLL
            for (int i = 0; i < 2 * SLICES; i++)
                multiply(sums, i % 2, weight_slice(stages, i % 2, i / 2),
                         stages.rows(step).slice(0, i / 2), true);
            wgmma_commit();
            wgmma_wait<1>();
            if (step > 0)
                warp_arrives(last_stage);
            last_stage = stages.empty();
        }
        wgmma_wait<0>();
        pin(sums);
        warp_arrives(last_stage);
    }

    /* A step's block scales. Shared memory bounds this loop, so those of the rows are read once for
     * both bands, as far as the registers hold them. */
    struct step_scales {
        static constexpr int FREE_REGISTERS = 208 - 3 * WIDTH / 2;
        static constexpr int HELD_GROUPS = MIN(FREE_REGISTERS / 2, WIDTH / 8);

        uint32 address;
        packet<8> of_bands, of_groups[HELD_GROUPS];

        MEMBER void read(const stage_ring &stages, int step, int consumer)
        {
            address = stages.row_scales(step) + 4 * thread_column();
            of_bands = shared_read<8>(stages.band_scales() + 8 * consumer);
            UNROLL
            for (int group = 0; group < HELD_GROUPS; group++)
                of_groups[group] = shared_read<8>(address + 32 * group);
        }

        MEMBER packet<8> of_rows(int group) const
        {
            return group < HELD_GROUPS ? of_groups[group] : shared_read<8>(address + 32 * group);
        }
    };

    template <typename PART>
    MEMBER void promote(const PART &part, int band, const step_scales &scales)
    {
        UNROLL
        for (int group = 0; group < WIDTH / 8; group++) {
            const packet<8> of_rows = SCALE == SCALE_BLOCK ? scales.of_rows(group) : packet<8>{};
            UNROLL
            for (int i = 4 * group; i < 4 * group + 4; i++) {
                const float scale =
                    SCALE == SCALE_BLOCK
                        ? bits_float(of_rows.word[i % 2]) * bits_float(scales.of_bands.word[band])
                        : 1;
                sums.sums[band][i] = multiply_add(part.sums[0][i], scale, sums.sums[band][i]);
            }
        }
    }

    /* The fp8 instructions keep fewer bits than fp32, so each step's sums are added outside them.
     * One consumer does that while the other multiplies. */
    MEMBER void multiply_and_promote(stage_ring &stages, int steps)
    {
        sums = {};
        NO_UNROLL
        for (int step = 0; step < steps; step++, stages.advance()) {
            mbarrier_wait(stages.full(), stages.parity);
            step_scales scales;
            UNROLL
            for (int band = 0; band < 2; band++) {
                warpgroup_accumulator<OPERAND_TYPE, 64, WIDTH> part;
                wgmma_fence();
                UNROLL
                for (int slice = 0; slice < SLICES; slice++)
                    multiply(part, 0, weight_slice(stages, band, slice),
                             stages.rows(step).slice(0, slice), slice > 0);
                wgmma_commit();
                if (SCALE == SCALE_BLOCK && band == 0)
                    scales.read(stages, step, consumer);
                wgmma_wait<0>();
                pin(part);
                promote(part, band, scales);
                pin(sums);
            }
            warp_arrives(stages.empty());
        }
    }

    /* Each warp unpacks its own two strips into registers, one batch of slices while the last is
     * multiplied. A step ends with none in flight, or ptxas would serialize them all. */
    MEMBER void unpack_and_multiply(stage_ring &stages, int steps)
    {
        constexpr int BATCH = WIDTH > 128 ? 1 : 2, BYTES = packed_weights::BLOCK_BYTES;
        const int strip = (4 * consumer + warp) * (PRODUCT::IN_HALVES ? 1 : 2);
        zero(sums);
        NO_UNROLL
        for (int step = 0; step < steps; step++, stages.advance()) {
            mbarrier_wait(stages.full(), stages.parity);
            packed_tile<packed_weights, 2 * PACKED_COLUMNS, OPERAND_A> packed;
            load(packed, stages.weights().address + strip * BYTES,
                 PRODUCT::IN_HALVES ? STRIPS / 2 * BYTES : BYTES);
            UNROLL
            for (int slice = 0; slice < packed.SLICES; slice += BATCH) {
                operand_tile<INPUT_TYPE, 2 * PACKED_COLUMNS, 16 * BATCH, OPERAND_A> weights;
                unpack(weights, packed, slice);
                wgmma_fence();
                UNROLL
                for (int i = 0; i < 2 * BATCH; i++)
                    wgmma_registers<INPUT_TYPE>(
                        sums.sums[i % 2], weights.fragments[i / 2][i % 2],
                        stages.rows(step).slice(0, slice + i / 2).descriptor);
                wgmma_commit();
                wgmma_wait<1>();
            }
            wgmma_wait<0>();
            warp_arrives(stages.empty());
        }
        pin(sums);
    }

    MEMBER void multiply_tile(stage_ring &stages, int steps)
    {
        if constexpr (PACKED_WEIGHT)
            unpack_and_multiply(stages, steps);
        else if constexpr (OPERAND_TYPE == TYPE_FP8)
            multiply_and_promote(stages, steps);
        else
            multiply_steps(stages, steps);
    }
};
