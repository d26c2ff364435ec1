/* Queues a tiled kernel, with the passes that prepare its workspace and that join its sums. */
#include "src/tiled/geometry.h"
#include "src/util/numbers.h"

cktune_status table_flush(struct table_writer *writer)
{
    struct table_arguments *pending = &writer->pending;
    if (pending->words == 0)
        return CKTUNE_OK;
    pending->to = (char *)writer->call->buffers->workspace + writer->offset;
    TRY(call_entry(writer->call, ENTRY_TABLE, (struct grid){1, PASS_THREADS}, pending,
                   sizeof *pending));
    writer->offset += (int64_t)sizeof pending->word[0] * pending->words;
    pending->words = 0;
    return CKTUNE_OK;
}

cktune_status table_write(struct table_writer *writer, const void *from, size_t bytes)
{
    struct table_arguments *pending = &writer->pending;
    int words = (int)(bytes / sizeof pending->word[0]);
    if (pending->words + words > TABLE_WORDS)
        TRY(table_flush(writer));
    memcpy(pending->word + pending->words, from, bytes);
    pending->words += words;
    return CKTUNE_OK;
}

static cktune_status write_groups(const struct call *call, const struct plan *plan)
{
    struct table_writer writer = {call, plan->table.offset};
    for (struct group_walk walk = {0}; next_group(call, plan, &walk);)
        TRY(table_write(&writer, &walk.group, sizeof walk.group));
    return table_flush(&writer);
}

static cktune_status repack(const struct call *call, const struct plan *plan)
{
    char *workspace = call->buffers->workspace;
    struct {
        struct repack_arguments repack;
        struct phase_map map;
    } all = {{{plan->product.a.job, plan->product.b.job}}};
    struct repack_arguments *arguments = &all.repack;
    bool phased = call->instance->value[FOLD] == FOLD_PHASES;
    if (phased)
        all.map = phase_map_of(call);
    arguments->jobs[0].from = call->buffers->pointers.a;
    arguments->jobs[0].to = workspace + plan->copy_a.offset;
    arguments->jobs[1].from = call->buffers->pointers.b;
    arguments->jobs[1].to = workspace + plan->copy_b.offset;
    /* Kernels that release 0.1.0 stored pad each line by a word. */
    int line_bytes = REPACK_SQUARE * input_bytes(call->instance) + 4;
    int64_t blocks = arguments->jobs[0].blocks + arguments->jobs[1].blocks;
    int64_t most = MOST_LAUNCH_THREADS / PASS_THREADS;
    for (; arguments->first_block < blocks; arguments->first_block += most) {
        struct grid grid = {smaller(blocks - arguments->first_block, most), PASS_THREADS,
                            REPACK_SQUARE * line_bytes};
        TRY(call_entry(call, ENTRY_REPACK, grid, &all, phased ? sizeof all : sizeof *arguments));
    }
    return CKTUNE_OK;
}

static cktune_status clear(const struct call *call, struct span span)
{
    struct clear_arguments arguments = {(char *)call->buffers->workspace + span.offset,
                                        span.bytes / VECTOR_BYTES};
    struct grid grid = {divide_up(arguments.vectors, PASS_THREADS), PASS_THREADS};
    return call_entry(call, ENTRY_CLEAR, grid, &arguments, sizeof arguments);
}

cktune_status tiled_launch(const struct call *call, const struct plan *plan,
                           const union tiled_arguments *arguments, size_t argument_bytes,
                           const void *main_arguments, size_t main_bytes)
{
    const struct tiling *tiling = &plan->tiling;
    int32_t reduction = call->instance->value[REDUCTION];
    int64_t sharers = (int64_t)tiling->cluster_m * tiling->cluster_n;
    if (plan->table.bytes)
        TRY(write_groups(call, plan));
    if (plan->copy_a.bytes || plan->copy_b.bytes)
        TRY(repack(call, plan));
    if (plan->counters.bytes || reduction == REDUCTION_ATOMIC)
        TRY(clear(call, plan->counters.bytes ? plan->counters : plan->partial_sums));

    struct grid grid = {plan->schedule.workers.value * sharers, tiling->threads,
                        tiling->shared_bytes, plan->cluster_blocks,
                        .has_dependent = has_reduce_pass(reduction)};
    TRY(call_entry(call, ENTRY_PRODUCT, grid, main_arguments, main_bytes));
    if (!has_reduce_pass(reduction))
        return CKTUNE_OK;
    int64_t runs = sharers * tiling->m * tiling->n / call->instance->value[VECTOR_D];
    grid = (struct grid){plan->product.tiles * divide_up(runs, REDUCE_THREADS), REDUCE_THREADS};
    return call_entry(call, ENTRY_REDUCE, grid, arguments, argument_bytes);
}

cktune_status tiled_launch_plain(const struct call *call, const struct plan *plan)
{
    union tiled_arguments arguments;
    size_t bytes = tiled_arguments(call, plan, &arguments);
    return tiled_launch(call, plan, &arguments, bytes, &arguments, bytes);
}
