/* A wave's share of one step: plain operands, packed weights, or scales that change along k. With
 * the last two, that share is 128 values deep. */
#pragma once

#include "moe/loads.h"

/* The block or mx scales of a lane's rows and lines. They go straight from device memory to
 * registers, ahead of their use. */
template <typename SHAPE> struct scale_reader {
    static constexpr bool MX = SCALE == SCALE_MX, USED = MX || SCALE == SCALE_BLOCK;
    static constexpr int HEIGHT = SHAPE::wave_sums::HEIGHT, WIDTH = SHAPE::wave_sums::WIDTH;
    /* With mma.sync a lane's sums lie in two rows: those of its first and of its third. */
    static constexpr int LANE_ROWS = !MX && mma::RUN == 2 ? 2 : 1, ROWS = HEIGHT * LANE_ROWS;
    static constexpr int BYTES = MX ? 1 : 4, VALUES = MX ? MX_BLOCK_VALUES : SCALE_BLOCK_VALUES;

    struct step_scales {
        int of_row[ROWS], of_line[WIDTH];

        /* Makes the compiler wait here for their loads, and not among the matrix instructions. */
        MEMBER void await()
        {
            if (USED)
                schedule_fence();
            UNROLL
            for (int i = 0; i < ROWS + WIDTH && USED; i++)
                pin_sums(i < ROWS ? of_row[i] : of_line[i - ROWS]);
        }
    };

    const moe_product &product;
    int row_starts[ROWS], line_starts[WIDTH]; /* indices of their first scales, or -1 */
    int first, count;                         /* the lane's scale in step 0, and a row's scales */

    /* In aiter's order the rows of all experts are one matrix:
     * [row / 32][column / 8][column % 4][row % 16][column / 4 % 2][row / 16 % 2]. */
    MEMBER int first_of_line(int expert, int row) const
    {
        const uint32 line = expert * SHAPE::HALVES * product.columns + row;
        if (!MX)
            return SHAPE::first_block_scale(product, expert, row);
        if (SCALE_ORDER != SCALES_SHUFFLED)
            return line * count;
        return line / 32 * 256 * DIVIDE_UP((uint32)count, 8) + line % 16 * 4 + line / 16 % 2;
    }

    template <typename MATRIX = mma>
    MEMBER scale_reader(const moe_product_arguments &job, const expert_tile &tile, uint32 list,
                        wave_place place)
        : product(job.product), first(place.k_index * SCALE_BLOCK_VALUES / VALUES),
          count(DIVIDE_UP((uint32)job.product.depth, VALUES))
    {
        if constexpr (MX)
            first += MATRIX::scale_block(lane_index());
        UNROLL
        for (int i = 0; i < ROWS && USED; i++) {
            const int choice =
                listed_choice(list, place.row + i / LANE_ROWS * mma::M +
                                        mma::sum_row(lane_index(), i % LANE_ROWS * 2));
            row_starts[i] = choice < 0 ? -1 : SHAPE::input_row(job.routing, choice) * count;
        }
        UNROLL
        for (int j = 0; j < WIDTH && USED; j++) {
            const int row =
                SHAPE::row_of_line(product, tile.column_tile,
                                   place.line + j * mma::N + (MX ? lane_index() % mma::N : 0));
            line_starts[j] = row < 0 ? -1 : first_of_line(tile.expert, row);
        }
    }

    MEMBER step_scales read(int step) const
    {
        const uint32 index = first + step * (SHAPE::K / VALUES);
        const uint32 along = SCALE_ORDER == SCALES_SHUFFLED
                                 ? index / 8 * 256 + index % 4 * 64 + index / 4 % 2 * 2
                                 : index;
        const bool exists = (int)index < count;
        step_scales scales = {};
        UNROLL
        for (int i = 0; i < ROWS && USED; i++)
            scales.of_row[i] =
                buffer_load<BYTES>(product.input_scales, true, BYTES * (row_starts[i] + index),
                                   exists & (row_starts[i] >= 0))
                    .word[0];
        UNROLL
        for (int j = 0; j < WIDTH && USED; j++)
            scales.of_line[j] =
                buffer_load<BYTES>(product.scales, true, BYTES * (line_starts[j] + along),
                                   exists & (line_starts[j] >= 0))
                    .word[0];
        return scales;
    }
};

template <typename SHAPE>
DEVICE void multiply_step(typename SHAPE::wave_sums &sums, uint32 stage, wave_place place,
                          const typename scale_reader<SHAPE>::step_scales &scales)
{
    typedef tile_loader<SHAPE> loader;
    typedef scale_reader<SHAPE> reader;
    const typename loader::shared_rows rows = {stage};
    const uint32 weights = stage + loader::WEIGHTS_OFFSET;
    typename conditional<PACKED_WEIGHT, packed_tile<packed_weights, SHAPE::WAVE_N>, int>::type
        packed;
    if constexpr (PACKED_WEIGHT) {
        constexpr int STRIP_BYTES = loader::shared_weights::LINE_BYTES;
        load(packed,
             weights + place.line / PACKED_COLUMNS * STRIP_BYTES +
                 place.k_index * packed_weights::BLOCK_BYTES,
             STRIP_BYTES);
    }
    typename SHAPE::wave_sums block_sums = {};
    /* Unrolled, a large step of fp8 would have ptxas widen all its operands first, and spill. */
    constexpr int BATCH = WIDENS_FP8 && reader::HEIGHT * reader::WIDTH > 2 ? 1 : SHAPE::WAVE_SLICES;
    NO_UNROLL
    for (int first = 0; first < SHAPE::WAVE_SLICES; first += BATCH) {
        UNROLL
        for (int i = 0; i < BATCH; i++) {
            const int slice = place.k_index * SHAPE::WAVE_SLICES + first + i;
            operand_tile<OPERAND_TYPE, SHAPE::WAVE_M, SLICE_COLUMNS<OPERAND_TYPE>, OPERAND_A> a;
            operand_tile<WEIGHT_OPERAND_TYPE, SHAPE::WAVE_N, SLICE_COLUMNS<WEIGHT_OPERAND_TYPE>,
                         OPERAND_B>
                b;
            load(a, rows, place.row, slice);
            if constexpr (PACKED_WEIGHT)
                unpack(b, packed, i);
            else
                load(b, typename loader::shared_weights{weights}, place.line, slice);
            if constexpr (reader::MX)
                multiply_scaled(sums, a, b, scales.of_row, scales.of_line);
            else
                multiply(reader::USED ? block_sums : sums, a, b);
        }
    }
    UNROLL
    for (int block = 0; block < reader::HEIGHT * reader::WIDTH && SCALE == SCALE_BLOCK; block++) {
        const int i = block / reader::WIDTH, j = block % reader::WIDTH;
        UNROLL
        for (int at = 0; at < mma::SUMS; at++) {
            const float scale =
                bits_float(scales.of_row[i * reader::LANE_ROWS + at / 2 % reader::LANE_ROWS]) *
                bits_float(scales.of_line[j]);
            float sum = multiply_add(block_sums.sums[i][j][at], scale, sums.sums[i][j][at]);
            pin_sums(sum); /* in pairs, these FMAs would wait for a load beside the scale */
            sums.sums[i][j][at] = sum;
        }
    }
}

template <typename SHAPE>
DEVICE void multiply_tile(typename SHAPE::wave_sums &sums, const moe_product_arguments &job,
                          const expert_tile &tile, uint32 list, wave_place place)
{
    typedef tile_loader<SHAPE> loader;
    constexpr int RING = SHAPE::RING;
    const loader loads(job, tile, list);
    const scale_reader<SHAPE> reader(job, tile, list, place);
    const int steps = DIVIDE_UP((uint32)job.product.depth, SHAPE::K);
    const uint32 ring = list + LIST_BYTES;
#if DIRECT_LOADS
    /* A ring of buffers. The first turns of the loop only fill it. A chip that counts single
     * copies, and not their groups, goes on copying zeros past the end. */
    constexpr int COPIES = loader::row_loader::FULL_ROUNDS + loader::weight_loader::FULL_ROUNDS;
    /* A step's scales are read with its copies, so the loop is unrolled to name their registers. */
    constexpr int TURNS = scale_reader<SHAPE>::USED ? RING : 1;
    typename scale_reader<SHAPE>::step_scales scales[TURNS] = {};
    uint32 used = ring + loader::STAGE_BYTES, free = ring;
    NO_UNROLL
    for (int step = 1 - RING; step < steps;) {
        UNROLL
        for (int turn = 0; turn < TURNS; turn++, step++) {
            if (step >= 0) {
                wait_for_copies<RING - 2, COPIES>();
                block_barrier<SHAPE::BLOCK>();
            }
            scales[turn] = reader.read(step + RING - 1);
            if (!ON_NVIDIA || step + RING - 1 < steps) {
                loads.weights.copy(free + loader::WEIGHTS_OFFSET, step + RING - 1, place.wave);
                loads.rows.copy(free, step + RING - 1, place.wave);
            }
            end_copy_group();
            schedule_fence();
            if (step >= 0 && (turn == 0 || step < steps))
                multiply_step<SHAPE>(sums, uniform(used), place, scales[(turn + 1) % TURNS]);
            pin(sums);
            free = used;
            used =
                used == ring + (RING - 1) * loader::STAGE_BYTES ? ring : used + loader::STAGE_BYTES;
        }
    }
    wait_for_copies<0, COPIES>();
#else
    /* The steps in flight wait in registers, and pass through one buffer. */
    typename loader::row_loader::fetched rows[RING];
    typename loader::weight_loader::fetched weights[RING];
    typename scale_reader<SHAPE>::step_scales scales[RING];
    UNROLL
    for (int i = 0; i < RING; i++) {
        loads.weights.fetch(weights[i], i);
        loads.rows.fetch(rows[i], i);
        schedule_fence();
        scales[i] = reader.read(i);
        schedule_fence();
    }
    /* Otherwise clang 22 widens every stage's bytes at the loop's head, and waits there for all. */
    UNROLL
    for (int i = 0; i < RING && scale_reader<SHAPE>::MX; i++)
        scales[i].await();
    NO_UNROLL
    for (int first = 0; first < steps; first += RING) {
        UNROLL
        for (int i = 0; i < RING; i++) {
            block_barrier<SHAPE::BLOCK>();
            loads.weights.put(weights[i], ring + loader::WEIGHTS_OFFSET, place.wave);
            loads.rows.put(rows[i], ring, place.wave);
            schedule_fence();

            loads.weights.fetch(weights[i], first + i + RING);
            loads.rows.fetch(rows[i], first + i + RING);
            schedule_fence();
            block_barrier<SHAPE::BLOCK>();
            scales[i].await();
            if (first + i < steps)
                multiply_step<SHAPE>(sums, ring, place, scales[i]);
            pin(sums);
            schedule_fence();
            scales[i] = reader.read(first + i + RING);
        }
    }
#endif
}
