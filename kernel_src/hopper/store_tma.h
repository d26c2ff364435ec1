/* The fast epilogue, for a 16-bit D with beta = 0. Scales, bias and activation are applied in
 * registers. The results are staged in shared memory in chunks of 64 by 64, and TMA stores those
 * while the next tile is multiplied. The planes of an nchw output are no plain matrix, so there the
 * threads copy each chunk out themselves, along the pixels. A block with one tile has nothing to
 * overlap, and ends sooner if each warp copies its own part out, with no barrier and no TMA. */
#pragma once

#include "hopper/sources.h"
#include "hopper/store.h"

constexpr int CHUNK_BYTES = 64 * 64 * 2, CHUNK_SLOTS = MAX(STAGING_BYTES / CHUNK_BYTES, 1);
constexpr int LAST_CHUNK_WIDE = WGMMA_N % 64;

/* Whether D's lines run along the tall side. If not, the last chunk's lines are short: it has a
 * tensor map of its own in any case, and then no swizzle. */
constexpr bool TALL_LINES = D_ROW_MAJOR == SWAP;

constexpr bool WIDE_SCALES = scales_by_element(SCALE), WIDE_BIAS = (BIAS || ANY_EPILOGUE) && !SWAP;
constexpr int WIDE_SHARE = DIVIDE_UP(WGMMA_N, WARPGROUP);
constexpr int WIDE_BIAS_OFFSET = WIDE_SCALES * 4 * WGMMA_N;

template <int PATH> constexpr bool ADDS_BIAS = BIAS || PATH != PATH_COMPILED;

/* The scales and bias of a thread's sums. They are read before the main loop, to hide the
 * latency. Each thread reads a part of the wide operand's, and passes it to the others through
 * shared memory. */
struct epilogue_factors {
    float tall_scale[BANDS][2], tall_bias[BANDS][2];
    float wide_scale[WIDE_SHARE], wide_bias[WIDE_SHARE];

    DEVICE float bias_of(const product_arguments &product, const subproblem &gemm, int column)
    {
        if (!BIAS && !launch_has_bias(product))
            return output_value(packet<2>{{no_bias()}}, 0);
        return output_value(global_read<2>(gemm.bias + 2 * (int64)column), 0);
    }

    MEMBER void read(const product_arguments &product, const work_item &item, int first_row)
    {
        const subproblem &gemm = item.gemm;
        const coordinates origin = block_origin(item);
        UNROLL
        for (int i = 0; i < 2 * BANDS; i++) {
            const int tall = first_row + thread_row() + i / 2 * 64 + i % 2 * 8;
            const int row = MIN(origin.row + tall, gemm.m - 1),
                      column = MIN(origin.column + tall, gemm.n - 1);
            tall_scale[i / 2][i % 2] =
                SWAP && WIDE_SCALES ? column_factor(gemm, column) : row_factor(product, gemm, row);
            tall_bias[i / 2][i % 2] =
                (BIAS || ANY_EPILOGUE) && SWAP ? bias_of(product, gemm, column) : 0;
        }
        UNROLL
        for (int i = 0; i < WIDE_SHARE; i++) {
            const int wide = i * WARPGROUP + thread_index() % WARPGROUP;
            const int row = MIN(origin.row + wide, gemm.m - 1),
                      column = MIN(origin.column + wide, gemm.n - 1);
            if (WIDE_SCALES)
                wide_scale[i] = SWAP ? row_factor(product, gemm, row) : column_factor(gemm, column);
            if (WIDE_BIAS)
                wide_bias[i] = bias_of(product, gemm, column);
        }
    }

    template <int PATH> MEMBER void share(uint32 address) const
    {
        UNROLL
        for (int i = 0; i < WIDE_SHARE; i++) {
            const int wide = i * WARPGROUP + thread_index() % WARPGROUP;
            if (WIDE_SCALES && wide < WGMMA_N)
                shared_write<4>(address + 4 * wide, {{float_bits(wide_scale[i])}});
            if (WIDE_BIAS && ADDS_BIAS<PATH> && wide < WGMMA_N)
                shared_write<4>(address + WIDE_BIAS_OFFSET + 4 * wide,
                                {{float_bits(wide_bias[i])}});
        }
    }

    /* Applies the epilogue to a thread's four sums in eight wide rows, and packs them as two
     * pairs. */
    template <int PATH>
    MEMBER void apply(const product_arguments &product, uint32 address, const sum_type *sums,
                      int band, int wide, uint32 *pairs) const
    {
        packet<8> scale = {}, bias = {};
        if (WIDE_SCALES)
            scale = shared_read<8>(address + 4 * (wide + thread_column()));
        if (WIDE_BIAS && ADDS_BIAS<PATH>)
            bias = shared_read<8>(address + WIDE_BIAS_OFFSET + 4 * (wide + thread_column()));
        float value[4];
        UNROLL
        for (int i = 0; i < 4; i++) {
            value[i] = (float)sums[i] * tall_scale[band][i / 2];
            if (WIDE_SCALES)
                value[i] *= bits_float(scale.word[i % 2]);
            if (ADDS_BIAS<PATH>)
                value[i] += WIDE_BIAS ? bits_float(bias.word[i % 2]) : tall_bias[band][i / 2];
        }
        pairs[0] =
            pack_output(activate<PATH>(product, value[0]), activate<PATH>(product, value[1]));
        pairs[1] =
            pack_output(activate<PATH>(product, value[2]), activate<PATH>(product, value[3]));
    }
};

/* Copies a chunk of WIDE channels by 64 pixels,  which starts at `origin` in the product. */
template <int WIDE>
DEVICE void copy_to_planes(const kernel_arguments &arguments, const subproblem &gemm, uint32 chunk,
                           coordinates origin)
{
    typedef square_share<VECTOR_D> share;
    constexpr int LINES = DIVIDE_UP(WIDE, share::APART), BATCH = MIN(LINES, 8);
    const int row = origin.row + share::pixel(), column = origin.column + share::line();
    int64 offset;
    if (row >= gemm.m || !output_offset(arguments, gemm, row, column, offset))
        return;
    const int lines = MIN(gemm.n - column, WIDE - share::line());
    char *to = gemm.d + offset * OUTPUT_BYTES;
    UNROLL
    for (int first = 0; first < LINES; first += BATCH) {
        packet<share::BYTES> vectors[BATCH];
        UNROLL
        for (int i = 0; i < MIN(BATCH, LINES - first); i++)
            vectors[i] = shared_read<share::BYTES>(chunk + share::offset(first + i));
        UNROLL
        for (int i = 0; i < MIN(BATCH, LINES - first); i++, to += share::APART * 2 * gemm.ldd)
            if ((first + i) * share::APART < lines)
                global_write(to, vectors[i]);
    }
}

struct tma_storer {
    const hopper_arguments &all;
    uint32 staging;
    const uint32 shared_factors;
    const int consumer, warp;
    int slot;
    epilogue_factors factors;

    /* Among the threads that share a chunk. */
    MEMBER void synchronize() const
    {
        if (STORES == STORES_WARP)
            wave_barrier();
        else
            bar_sync(2 + consumer, WARPGROUP);
    }

    /* Where a chunk holds the 16 bytes that start at this tall and wide row. */
    template <int WIDE> DEVICE uint32 vector_offset(int tall, int wide)
    {
        const int line = TALL_LINES ? wide : tall, byte = 2 * (TALL_LINES ? tall : wide);
        return TALL_LINES || WIDE == 64 || STORES == STORES_WARP
                   ? line * 128 + (byte ^ (line & 7) * 16)
                   : line * 2 * WIDE + byte;
    }

    /* The address that this lane gives stmatrix for 16 by 16 values, from wide row `wide` on. */
    template <int WIDE> MEMBER uint32 lane_offset(int lane, int wide) const
    {
        const int tall = 16 * warp + lane / 8 % 2 * 8;
        wide += lane / 16 * 8;
        return TALL_LINES ? vector_offset<WIDE>(tall, wide + lane % 8)
                          : vector_offset<WIDE>(tall + lane % 8, wide);
    }

    /* Copies the warp's 16 tall rows of a chunk, whose first value belongs at `origin` in D. */
    template <int WIDE>
    MEMBER void copy_warps_part(const subproblem &gemm, uint32 address, coordinates origin) const
    {
        constexpr int VECTORS = 2 * WIDE, TURNS = DIVIDE_UP(VECTORS, WAVE_LANES);
        packet<16> values[TURNS];
        coordinates at[TURNS];
        UNROLL
        for (int i = 0; i < TURNS; i++) {
            const uint32 index = MIN(i * WAVE_LANES + lane_index(), VECTORS - 1);
            const int tall = 16 * warp + (TALL_LINES ? index / 8 % 2 * 8 : index / (WIDE / 8));
            const int wide = TALL_LINES ? index / 16 * 8 + index % 8 : index % (WIDE / 8) * 8;
            values[i] = shared_read<16>(address + vector_offset<WIDE>(tall, wide));
            at[i] = from_tall_and_wide(tall, wide);
        }
        UNROLL
        for (int i = 0; i < TURNS; i++) {
            const int row = origin.row + at[i].row, column = origin.column + at[i].column;
            int64 offset;
            const bool written = output_offset(all.rest, gemm, row, column, offset);
            if (i * WAVE_LANES + lane_index() < VECTORS && is_inside(gemm, row, column) && written)
                global_write(gemm.d + 2 * offset, values[i]);
        }
    }

    template <int PATH, int WIDE>
    MEMBER void store_chunk(const work_item &item, const sum_type (&sums)[SUMS], int band, int tall,
                            int wide)
    {
        const bool leader = thread_index() % WARPGROUP == 0;
        const uint32 address = staging + slot * CHUNK_BYTES;
        slot = slot + 1 == CHUNK_SLOTS ? 0 : slot + 1;
        if (leader && STORES == STORES_TMA)
            tma_store_wait_read<CHUNK_SLOTS - 1>();
        synchronize();

        const int lane = for_this_tile(lane_index());
        UNROLL
        for (int i = 0; i < WIDE; i += 16) {
            uint32 pairs[4];
            factors.apply<PATH>(all.rest.product, shared_factors, sums + (wide + i) / 2, band,
                                wide + i, pairs);
            if (i + 16 <= WIDE) {
                factors.apply<PATH>(all.rest.product, shared_factors, sums + (wide + i) / 2 + 4,
                                    band, wide + i + 8, pairs + 2);
                stmatrix<4, TALL_LINES>(address + lane_offset<WIDE>(lane, i), pairs);
            } else {
                stmatrix<2, TALL_LINES>(address + lane_offset<WIDE>(lane, i), pairs);
            }
        }
        if (STORES == STORES_TMA)
            fence_proxy_async();
        synchronize();

        const coordinates origin = block_origin(item), offset = from_tall_and_wide(tall, wide);
        const int row = origin.row + offset.row, column = origin.column + offset.column;
        int at[3] = {D_ROW_MAJOR ? column : row, D_ROW_MAJOR ? row : column, item.gemm.index};
#if PAD_PLANES
        plane_coordinates(all.rest, item.gemm, row, column, at);
#endif
        if constexpr (STORES == STORES_PLANES) {
            copy_to_planes<WIDE>(all.rest, item.gemm, address, {row, column});
        } else if constexpr (STORES == STORES_WARP) {
            copy_warps_part<WIDE>(item.gemm, address, {row, column});
        } else if (leader) {
            tma_store<3>(&all.maps[WIDE == 64 ? MAP_D : MAP_D_EDGE], at, address);
            tma_store_commit();
        }
    }

    template <int PATH>
    MEMBER void store_chunks(const work_item &item, const consumer_sums &sums, int first_row)
    {
        /* With no barrier for each chunk, the shared factors need their own. */
        constexpr bool SHARES =
            STORES == STORES_WARP && (WIDE_SCALES || (WIDE_BIAS && ADDS_BIAS<PATH>));
        if (SHARES)
            bar_sync(2 + consumer, WARPGROUP);
        factors.share<PATH>(shared_factors);
        if (SHARES)
            bar_sync(2 + consumer, WARPGROUP);
        UNROLL
        for (int band = 0; band < BANDS; band++) {
            UNROLL
            for (int wide = 0; wide + 64 <= WGMMA_N; wide += 64)
                store_chunk<PATH, 64>(item, sums.sums[band], band, first_row + 64 * band, wide);
            if constexpr (LAST_CHUNK_WIDE > 0)
                store_chunk<PATH, LAST_CHUNK_WIDE>(
                    item, sums.sums[band], band, first_row + 64 * band, WGMMA_N - LAST_CHUNK_WIDE);
        }
    }

    MEMBER void store(const work_item &item, const consumer_sums &sums, int first_row)
    {
        if constexpr (ANY_EPILOGUE) {
            if (launch_activation(all.rest.product) > ACTIVATION_RELU)
                return store_chunks<PATH_SMOOTH>(item, sums, first_row);
            if (launch_has_epilogue(all.rest.product))
                return store_chunks<PATH_LINEAR>(item, sums, first_row);
        }
        store_chunks<PATH_COMPILED>(item, sums, first_row);
    }
};
