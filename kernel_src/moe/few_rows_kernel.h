/* The moe_few_rows family: the expert layer for a few tokens, in two launches.
 *
 * With so few tokens most experts have one row or none, so each choice is a product of a matrix and
 * a vector, and nothing is sorted. Each block quantizes its own input. A block of the second
 * product takes all the choices of a token, and adds them up in their order.
 *
 * The waves never wait for one another in the loop. Each keeps STAGES loads of a step of a strip in
 * flight, in its registers. A wave runs only a few steps, so the instructions around the loop count
 * as much as those in it. */
#pragma once

#include "moe/few_rows_step.h"
#if PACKED_WEIGHT
#include "packed/pack.h"
#endif

template <typename TILE> struct few_rows_wave {
    static constexpr int STRIPS = TILE::STRIPS, RING = DIVIDE_UP(STAGES, STRIPS);

    const moe_product &product;
    const TILE &tile;
    const int expert, steps;
    weight_strip strips[STRIPS];
    weight_strip::step ring[RING][STRIPS];
    strip_sums sums[STRIPS] = {};
    float line_scales[STRIPS][mma::SUM_ROWS], biases[STRIPS][mma::SUM_ROWS];

    /* Starts the first loads. With no expert it reads nothing. */
    MEMBER few_rows_wave(const moe_product &of_layer, const TILE &of_block, int chosen)
        : product(of_layer), tile(of_block), expert(chosen),
          steps(expert < 0 ? 0 : DIVIDE_UP((uint32)product.depth, STEP_VALUES))
    {
        UNROLL
        for (int strip = 0; strip < STRIPS; strip++)
            strips[strip].aim(product, tile, expert, strip * STRIP_LINES);
        UNROLL
        for (int i = 0; i < RING * STRIPS; i++)
            fetch(i / STRIPS, i % STRIPS, tile.k_index + i / STRIPS * TILE::K_WAVES);
        UNROLL
        for (int i = 0; i < STRIPS * mma::SUM_ROWS; i++) {
            const int strip = i / mma::SUM_ROWS, at = i % mma::SUM_ROWS;
            const int row = tile.weight_row_of(product, line_of(strip, at));
            line_scales[strip][at] = expert < 0 ? 0 : TILE::weight_scale(product, expert, row);
            biases[strip][at] =
                expert < 0 || tile.k_index > 0 ? 0 : TILE::bias(product, expert, row);
        }
    }

    /* A lane's sums lie in one line, or in those of its first and its third. */
    DEVICE int line_of(int strip, int index)
    {
        return strip * STRIP_LINES + mma::sum_row(lane_index(), 2 * index);
    }

    /* On NVIDIA the branch keeps ptxas from moving the loads up into more registers. On AMD it
     * would make the compiler wait for all loads in flight. */
    MEMBER void fetch(int slot, int strip, int step)
    {
        if (!ON_NVIDIA || step < steps)
            strips[strip].fetch(ring[slot][strip], step, ON_NVIDIA || step < steps);
    }

    MEMBER void multiply_steps(uint32 row_address)
    {
        NO_UNROLL
        for (int step = tile.k_index; step < steps;) {
            UNROLL
            for (int slot = 0; slot < RING; slot++, step += TILE::K_WAVES) {
                if (slot > 0 && step >= steps)
                    break;
                UNROLL
                for (int strip = 0; strip < STRIPS; strip++) {
                    ring[slot][strip].add_products(sums[strip], row_step(row_address, step));
                    fetch(slot, strip, step + RING * TILE::K_WAVES);
                }
            }
        }
    }

    /* Writes the wave's part of each line's sum, with the scales, bias and routing weight. */
    MEMBER void share_sums(uint32 shared, float row_scale, float routing_weight) const
    {
        const uint32 part = shared + 4 * TILE::LINES * (tile.row * TILE::K_WAVES + tile.k_index);
        UNROLL
        for (int i = 0; i < STRIPS * mma::SUM_ROWS; i++) {
            const int strip = i / mma::SUM_ROWS, at = i % mma::SUM_ROWS;
            const float sum = multiply_add(sums[strip].sums[0][0][2 * at] * row_scale,
                                           line_scales[strip][at], biases[strip][at]);
            if (mma::sum_column(lane_index(), 0) == 0)
                shared_write<4>(part + 4 * line_of(strip, at),
                                {{float_bits(expert < 0 ? 0 : sum * routing_weight)}});
        }
    }
};

template <typename TILE> DEVICE float sum_of_line(uint32 shared, int row, int line)
{
    float sum = 0;
    UNROLL
    for (int i = 0; i < TILE::K_WAVES; i++)
        sum += bits_float(
            shared_read<4>(shared + 4 * ((row * TILE::K_WAVES + i) * TILE::LINES + line)).word[0]);
    return sum;
}

/* The intermediate, or the sum of a token's rounded terms. */
template <typename TILE> DEVICE float output_of(uint32 shared, int column, float alpha)
{
    if (TILE::UP)
        return TILE::finish(
            sum_of_line<TILE>(shared, 0, TILE::line_of(column, 0)),
            TILE::GATED ? sum_of_line<TILE>(shared, 0, TILE::line_of(column, 1)) : 0, 1);
    float sum = 0;
    UNROLL
    for (int row = 0; row < TILE::ROWS; row++)
        sum += widen(narrow_pair(sum_of_line<TILE>(shared, row, column), 0));
    return alpha * sum;
}

template <typename TILE> DEVICE void run_product(const few_rows_moe_arguments &job, uint32 shared)
{
    const moe_product &product = job.product;
    const TILE tile(job);
    staged_row<TILE> input(product, tile, shared);
    await_inputs();
    /* ptxas waits at once for a value that all lanes read, so on NVIDIA only one lane does. */
    const bool reads = tile.choice >= 0 && (!ON_NVIDIA || lane_index() == 0);
    const int id = reads ? read_int(job.routing.ids, tile.choice) : -1;
    const float weight = TILE::WEIGHTED && reads ? read_float(job.routing.weights, tile.choice) : 1;
    input.copy(product.input + TILE::input_row(job.routing, tile.choice) * product.input_pitch);
    const int expert = uniform(local_expert(job.routing, first_lane(id)));
    const float routing_weight = TILE::WEIGHTED ? bits_float(first_lane(float_bits(weight))) : 1;
    if (TILE::UP && expert < 0)
        return;

    few_rows_wave<TILE> wave(product, tile, expert);
    const float row_scale = NARROW_OPERANDS ? input.quantize() : 1;
    block_barrier<TILE::BLOCK>();
    wave.multiply_steps(input.address);
    if (TILE::UP && tile.choice >= product.first_prefetching)
        prefetch_next_weights<TILE::BLOCK>(product, expert, tile.column_tile);
    wave.share_sums(shared, row_scale, routing_weight);
    block_barrier<TILE::BLOCK>();

    const int column = tile.column_tile * TILE::COLUMNS + thread_index();
    if (thread_index() < TILE::COLUMNS && column < product.columns)
        global_write<2>(
            product.output + (int64)tile.output_row * product.output_pitch + 2 * column,
            {{narrow_pair(output_of<TILE>(shared, thread_index(), job.alpha), 0) & 0xFFFF}});
}

typedef few_rows_tile<true, 1, WAVES, 2> up_tile;
typedef few_rows_tile<false, DOWN_WAVES_M, DOWN_WAVES_N, DOWN_STRIPS> down_tile;

KERNEL(cktune_product, few_rows_moe_arguments, up_tile::BLOCK, UP_BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, UP_SHARED_BYTES);
    run_product<up_tile>(arguments, shared);
}

KERNEL(cktune_moe_down, few_rows_moe_arguments, down_tile::BLOCK, DOWN_BLOCKS_PER_UNIT)
{
    SHARED_MEMORY(shared, DOWN_SHARED_BYTES);
    run_product<down_tile>(arguments, shared);
}
