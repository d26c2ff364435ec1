/* The moe_hopper family's consumers, and their epilogue. A thread has sums in two lines of each
 * band, for two of every 8 rows. */
#pragma once

#include "moe/hopper_multiply.h"

template <typename PRODUCT, int WIDTH> struct tile_consumer : tile_multiplier<PRODUCT, WIDTH> {
    typedef tile_multiplier<PRODUCT, WIDTH> multiplier;
    using multiplier::consumer, multiplier::warp, multiplier::sums;

    /* A strip of packed weights cannot be pulled apart as it is loaded, so with an interleaved gate
     * a lane has only gates, and the lane 4 from it their ups. */
    static constexpr bool UNPAIRED = PACKED_WEIGHT && PRODUCT::GATED && !PRODUCT::IN_HALVES;
    static constexpr int PATCH_GROUPS = PRODUCT::HALVES; /* of 8 rows, that fill a patch */

    const moe_product &product;
    float line_scales[2][2], biases[2][2]; /* by band and line */

    MEMBER tile_consumer(const moe_product &of_layer, int wave)
        : multiplier(wave), product(of_layer)
    {
    }

    MEMBER int first_column(int tile) const
    {
        return (2 * tile + consumer) * CONSUMER_COLUMNS<PRODUCT> +
               warp * (CONSUMER_COLUMNS<PRODUCT> / 4);
    }

    /* Which 8 of the warp's columns a line of a band lies in. */
    DEVICE int eighth_of(int band, int line)
    {
        return PRODUCT::GATED ? line : PACKED_WEIGHT ? 2 * band + line : 2 * line + band;
    }

    MEMBER void read_factors(int expert, int tile)
    {
        const int quad = lane_index() / 4,
                  first = first_column(tile) + (UNPAIRED ? quad / 2 + quad % 2 * 4 : quad);
        UNROLL
        for (int i = 0; i < 4; i++) {
            const int band = i / 2, line = i % 2;
            const int row = PRODUCT::weight_row(
                product, MIN(first + 8 * eighth_of(band, line), product.columns - 1), band);
            line_scales[band][line] = PRODUCT::weight_scale(product, expert, row);
            biases[band][line] = PRODUCT::bias(product, expert, row);
        }
    }

    /* The sums of a gate (half 0) and of its up, or else those of one band twice. Unpaired lanes
     * trade one of their two, which leaves every 8 columns in the order 0, 4, 1, 5, 2, 6, 3, 7. */
    MEMBER void find_sums(int index, int band, int line, float (&out)[2]) const
    {
        if (UNPAIRED) {
            const bool has_ups = lane_index() & 4;
            const float upper = sums.sums[line][index], lower = sums.sums[line][index + 2];
            const float traded = bits_float(shuffle_xor(float_bits(has_ups ? upper : lower), 4));
            out[0] = has_ups ? traded : upper;
            out[1] = has_ups ? lower : traded;
        } else {
            out[0] = sums.sums[PRODUCT::GATED ? 0 : band][index + 2 * line];
            out[1] = sums.sums[PRODUCT::GATED ? 1 : band][index + 2 * line];
        }
    }

    /* The thread's outputs in a group of 8 rows, as a word for each 8 columns. */
    MEMBER void finish_group(const claim_ring &claims, int group, uint32 *words) const
    {
        const int pair = 8 * group + thread_column();
        const packet<8> ones = {{float_bits(1), float_bits(1)}};
        const packet<8> scales = SCALED_SUMS ? shared_read<8>(claims.at(ROW_SCALES, pair)) : ones;
        const packet<8> weights = PRODUCT::WEIGHTED && !WEIGHT_IN_SCALES<PRODUCT>
                                      ? shared_read<8>(claims.at(ROUTING_WEIGHTS, pair))
                                      : ones;
        UNROLL
        for (int i = 0; i < 4 / PRODUCT::HALVES; i++) {
            const int band = i / 2, line = i % 2;
            float outputs[2];
            UNROLL
            for (int row = 0; row < 2; row++) {
                float values[2];
                find_sums(4 * group + row, band, line, values);
                UNROLL
                for (int half = 0; half < 2; half++) {
                    const int from = PRODUCT::GATED ? half : band;
                    if (SCALED_SUMS || PACKED_WEIGHT)
                        values[half] *= bits_float(scales.word[row]) * line_scales[from][line];
                    if (BIAS)
                        values[half] += biases[from][line];
                }
                outputs[row] = PRODUCT::finish(values[0], values[1], bits_float(weights.word[row]));
            }
            words[eighth_of(band, line)] = narrow_pair(outputs[0], outputs[1]);
        }
    }

    /* A warp transposes four 8 x 8 matrices through its patch. Each lane then has 16 bytes of one
     * row. */
    MEMBER packet<16> transposed(uint32 shared, packet<16> matrices) const
    {
        const uint32 lane = lane_index(),
                     patch = shared + PATCHES_OFFSET + (4 * consumer + warp) * PATCH_BYTES;
        wave_barrier();
        stmatrix<4, true>(patch + lane % 8 * 64 + 16 * (lane / 8 ^ lane % 8 / 2), matrices.word);
        wave_barrier();
        const packet<16> vector =
            shared_read<16>(patch + lane / 4 * 64 + 16 * (lane % 4 ^ lane / 8));
        const uint32 *w = vector.word;
        return !UNPAIRED
                   ? vector
                   : packet<16>{{pick_bytes(w[0], w[1], 0x5410), pick_bytes(w[2], w[3], 0x5410),
                                 pick_bytes(w[0], w[1], 0x7632), pick_bytes(w[2], w[3], 0x7632)}};
    }

    /* 32 rows go through each stage together, so that their latencies overlap. */
    MEMBER void store(const claim_ring &claims, int rows, int tile) const
    {
        constexpr int PATCH_ROWS = 8 * PATCH_GROUPS, BATCH = 32 / PATCH_ROWS;
        const int lane = lane_index(), row = lane / 4 + (PRODUCT::GATED ? lane % 4 / 2 * 8 : 0);
        const int column = first_column(tile) + 8 * (lane % (4 / PATCH_GROUPS));
        UNROLL
        for (int first = 0; first < WIDTH; first += BATCH * PATCH_ROWS) {
            if (first >= rows)
                return;
            const int count = MIN(BATCH, (WIDTH - first) / PATCH_ROWS);
            packet<16> vectors[BATCH];
            int choices[BATCH];
            UNROLL
            for (int i = 0; i < count; i++)
                choices[i] =
                    shared_read<4>(claims.at(CHOICES, first + i * PATCH_ROWS + row)).word[0];
            UNROLL
            for (int i = 0; i < count * PATCH_GROUPS; i++)
                finish_group(claims, first / 8 + i,
                             vectors[i / PATCH_GROUPS].word + i % PATCH_GROUPS * 2);
            UNROLL
            for (int i = 0; i < count; i++)
                vectors[i] = transposed(claims.shared, vectors[i]);
            UNROLL
            for (int i = 0; i < count; i++)
                if ((choices[i] >= 0) & (column < product.columns))
                    global_write(product.output + 2 * column +
                                     (uint64)(uint32)choices[i] * (uint32)product.output_pitch,
                                 vectors[i]);
        }
    }

    MEMBER void run(const claim_ring &claims, stage_ring &stages, const claim_header &claim,
                    int tile)
    {
        read_factors(claim.expert, tile);
        multiplier::multiply_tile(stages, DIVIDE_UP(product.depth, STEP_VALUES));
        store(claims, claim.rows, tile);
    }
};

/* An expert's tiles are seldom full, so the loop has up to four forms: for all the rows, for 16 and
 * 32 fewer, and for a third of them. */
constexpr int NARROWEST = TILE_M >= 64 ? (TILE_M + 16) / 48 * 16 : TILE_M;

template <typename PRODUCT, int WIDTH>
DEVICE void consume_tile(const moe_product &product, const claim_ring &claims, stage_ring &stages,
                         const claim_header &claim, int tile, int wave)
{
    constexpr int NEXT = WIDTH > TILE_M - 32 ? WIDTH - 16 : NARROWEST;
    if constexpr (WIDTH > NARROWEST)
        if (claim.rows <= NEXT)
            return consume_tile<PRODUCT, NEXT>(product, claims, stages, claim, tile, wave);
    tile_consumer<PRODUCT, WIDTH>(product, wave).run(claims, stages, claim, tile);
}

template <typename PRODUCT>
DEVICE void consume_work(const hopper_moe_arguments &job, claim_ring claims, stage_ring stages,
                         int wave)
{
    for (;; claims.advance()) {
        const claim_header claim = claims.await();
        if (claim.rows < 0)
            return;
        if (!PRODUCT::UP && job.keeps_rows)
            stages.keep_rows(claims.slot, DIVIDE_UP(job.product.depth, STEP_VALUES));
        for (int tile = claim.first_tile; tile < claim.end_tile; tile++)
            consume_tile<PRODUCT, TILE_M>(job.product, claims, stages, claim, tile, wave);
        warp_arrives(claims.empty());
    }
}
