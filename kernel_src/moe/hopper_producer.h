/* The moe_hopper family's producers: one warp that claims work, and three that load it. */
#pragma once

#include "moe/hopper_layout.h"
#include "moe/sort.h"

constexpr int LANE_ROWS = DIVIDE_UP(TILE_M, WAVE_LANES);

/* Reads all that the other warps need to know of a tile's rows, and hands it on. */
template <typename PRODUCT>
DEVICE void publish_claim(const hopper_moe_arguments &job, const expert_tile &tile,
                          const claim_ring &claims)
{
    int choices[LANE_ROWS];
    float weights[LANE_ROWS] = {}, scales[LANE_ROWS] = {};
    UNROLL
    for (int i = 0, row = lane_index(); i < LANE_ROWS; i++, row += WAVE_LANES)
        choices[i] = row < tile.rows ? read_int(job.routing.order, tile.first + row) : -1;
    UNROLL
    for (int i = 0; i < LANE_ROWS; i++) {
        if (PRODUCT::WEIGHTED && choices[i] >= 0)
            weights[i] = read_float(job.routing.weights, choices[i]);
        if (SCALED_SUMS && choices[i] >= 0)
            scales[i] =
                read_float(job.product.input_scales, PRODUCT::input_row(job.routing, choices[i]));
    }
    mbarrier_wait(claims.empty(), claims.parity ^ 1);
    UNROLL
    for (int i = 0, row = lane_index(); i < LANE_ROWS && row < TILE_M; i++, row += WAVE_LANES) {
        shared_write<4>(claims.at(INPUT_ROWS, row),
                        {{choices[i] < 0 ? ~0u : PRODUCT::input_row(job.routing, choices[i])}});
        shared_write<4>(claims.at(CHOICES, row), {{(uint32)choices[i]}});
        shared_write<4>(claims.at(ROUTING_WEIGHTS, row), {{float_bits(weights[i])}});
        shared_write<4>(
            claims.at(ROW_SCALES, row),
            {{float_bits(WEIGHT_IN_SCALES<PRODUCT> ? scales[i] * weights[i] : scales[i])}});
    }
    const int first = tile.column_tile * job.span;
    const claim_header header = {tile.expert, tile.rows, first,
                                 MIN(first + job.span, job.product.column_tiles)};
    if (lane_index() == 0)
        shared_write(claims.header(), __builtin_bit_cast(packet<16>, header));
    warp_arrives(claims.full());
}

/* A block starts with the work that has its own number, and takes the rest from a counter. It does
 * so as late as it can. Tiles with neighbouring numbers then run at the same time, and all but one
 * find their weights in L2. */
template <typename PRODUCT>
DEVICE void claim_work(const hopper_moe_arguments &job, claim_ring claims)
{
    const int across = DIVIDE_UP(job.product.column_tiles, job.span);
    for (int index = block_index();;) {
        const expert_tile tile = index < job.routing.slot_count * across
                                     ? sorted_tile<true>(job.routing, index, across)
                                     : expert_tile{0, 0, -1};
        if (tile.rows != 0)
            publish_claim<PRODUCT>(job, tile, claims);
        if (tile.rows < 0)
            return;
        if (tile.rows > 0) {
            mbarrier_wait(claims.request(), claims.slot);
            claims.advance();
        }
        index =
            job.blocks +
            shuffle(lane_index() == 0 ? atomic_add(job.routing.counters + PRODUCT::UP, 1) : 0, 0);
    }
}

/* Eight lanes copy 128 bytes of a row, and then do the same for the next three rows. */
DEVICE void gather_rows(const moe_product &product, const claim_ring &claims, int rows, int step,
                        row_tile to)
{
    const int byte = lane_index() % 8 * 16, depth = step * row_tile::LINE_BYTES + byte;
    const int left = product.depth * ELEMENT_BYTES<OPERAND_TYPE> - depth;
    NO_UNROLL
    for (int first = lane_index() / 8 * 4; first < rows; first += 16) {
        const packet<16> sources = shared_read<16>(claims.at(INPUT_ROWS, first));
        UNROLL
        for (int i = 0; i < 4; i++) {
            const char *from = product.input + (sources.word[i] * product.input_pitch + depth);
            UNROLL
            for (int box = 0; box < row_tile::BOXES; box++)
                cp_async(to.address + row_tile::offset(first + i, byte) + box * row_tile::BOX_BYTES,
                         from + box * BOX_LINE_BYTES,
                         box * BOX_LINE_BYTES < left && (int)sources.word[i] >= 0);
        }
    }
    cp_async_commit();
}

/* Strips past the end are not loaded: what lies in their place only reaches sums that are never
 * stored. With the gate in halves, the up strips start in the middle of the stage. */
template <typename PRODUCT>
DEVICE void load_weights(const hopper_moe_arguments &job, int expert, int tile, int step,
                         const stage_ring &stages)
{
    if constexpr (PACKED_WEIGHT) {
        constexpr int PARTS = PRODUCT::IN_HALVES ? 2 : 1, EACH = STRIPS / PARTS,
                      BYTES = packed_weights::BLOCK_BYTES;
        const auto matrix = PRODUCT::packed(job.product, expert);
        const int part_strips = matrix.strips() / PARTS,
                  count = MIN(part_strips - tile * EACH, EACH);
        mbarrier_arrive_expect(stages.full(), PARTS * count * BYTES);
        UNROLL
        for (int part = 0; part < PARTS; part++) {
            const char *from = matrix.block(part * part_strips + tile * EACH, step);
            NO_UNROLL
            for (int strip = 0; strip < count; strip++, from += matrix.blocks() * BYTES)
                bulk_load<false>(stages.weights().address + (part * EACH + strip) * BYTES, from,
                                 BYTES, stages.full());
        }
    } else {
        const int at[] = {step * STEP_VALUES, tile * 2 * CONSUMER_COLUMNS<PRODUCT>, 0, expert};
        mbarrier_arrive_expect(stages.full(), weight_tile::BYTES);
        tma_load<4, false>(stages.weights().address, job.weight_map, at, stages.full(), 0);
    }
}

template <typename PRODUCT>
DEVICE void copy_block_scales(const moe_product &product, const claim_ring &claims, int expert,
                              int tile, int step, const stage_ring &stages, bool with_rows)
{
    const int lane = lane_index(), steps = DIVIDE_UP(product.depth, STEP_VALUES);
    const int column = (2 * tile + lane / 2) * CONSUMER_COLUMNS<PRODUCT>;
    float of_rows[LANE_ROWS], of_band = 0;
    if (lane < 4 && column < product.columns)
        of_band = read_float(product.scales,
                             PRODUCT::first_block_scale(
                                 product, expert, PRODUCT::weight_row(product, column, lane % 2)) +
                                 step);
    UNROLL
    for (int i = 0, row = lane; i < LANE_ROWS && with_rows; i++, row += WAVE_LANES) {
        const int source =
            row < TILE_M ? (int)shared_read<4>(claims.at(INPUT_ROWS, row)).word[0] : -1;
        of_rows[i] = source < 0 ? 0 : read_float(product.input_scales, source * steps + step);
    }
    UNROLL
    for (int i = 0, row = lane; i < LANE_ROWS && row < TILE_M && with_rows;
         i++, row += WAVE_LANES) {
        if (WEIGHT_IN_SCALES<PRODUCT>)
            of_rows[i] *= bits_float(shared_read<4>(claims.at(ROUTING_WEIGHTS, row)).word[0]);
        shared_write<4>(stages.row_scales(step) + 4 * row, {{float_bits(of_rows[i])}});
    }
    if (lane < 4)
        shared_write<4>(stages.band_scales() + 4 * lane, {{float_bits(of_band)}});
}

/* A loader waits for its own step's rows, which TMA cannot gather. */
template <typename PRODUCT>
DEVICE void load_step(const hopper_moe_arguments &job, const claim_ring &claims,
                      const claim_header &claim, int tile, int step, const stage_ring &stages)
{
    const int steps = DIVIDE_UP(job.product.depth, STEP_VALUES);
    const bool kept = stages.first_kept >= 0, with_rows = !kept || tile == claim.first_tile;
    mbarrier_wait(stages.empty(), stages.parity ^ 1);
    if (elect_one())
        load_weights<PRODUCT>(job, claim.expert, tile, step, stages);
    if (kept && with_rows && !stages.keeps_two_claims(steps))
        claims.await_previous_end();
    if (with_rows)
        gather_rows(job.product, claims, claim.rows, step, stages.rows(step));
    if (SCALE == SCALE_BLOCK)
        copy_block_scales<PRODUCT>(job.product, claims, claim.expert, tile, step, stages,
                                   with_rows);
    cp_async_wait<0>();
    fence_proxy_async();
    warp_arrives(stages.full());
}

/* The loaders take the steps in turn, so that several steps' rows are in flight. */
template <typename PRODUCT>
DEVICE void load_work(const hopper_moe_arguments &job, claim_ring claims, stage_ring stages,
                      int loader)
{
    constexpr int CLAIM_STEPS = 8; /* that take longer than making a claim does */
    const int steps = DIVIDE_UP(job.product.depth, STEP_VALUES);
    stages.advance(loader);
    for (int step = loader;; claims.advance()) {
        const claim_header claim = claims.await();
        if (claim.rows < 0)
            return;
        if (!PRODUCT::UP && job.keeps_rows)
            stages.keep_rows(claims.slot, steps);
        bool requested = false;
        for (int tile = claim.first_tile; tile < claim.end_tile; tile++, step -= steps) {
            for (; step < steps; step += LOADER_WARPS, stages.advance(LOADER_WARPS)) {
                if (!requested && (claim.end_tile - tile) * steps - step <= CLAIM_STEPS) {
                    warp_arrives(claims.request());
                    requested = true;
                }
                load_step<PRODUCT>(job, claims, claim, tile, step, stages);
            }
        }
        if (!requested)
            warp_arrives(claims.request());
        warp_arrives(claims.empty());
    }
}
