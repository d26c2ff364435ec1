/* The hopper_attention family, for sm_90. See kernel_src/attention/hopper.h. */
#include "src/families/attention.h"
#include "src/util/numbers.h"

#include <math.h>

enum { QUERY_STAGES = ATTENTION_PARAMETERS, TURNS };
enum { BAND_ROWS = 64, GROUP_THREADS = 128, LEAST_RUN = 8, MOST_STAGES = 8, OTHER_REGISTERS = 28 };

/* By the count of consumers. With one, every thread has all the registers that it can. */
static const struct {
    int producer, consumer;
} register_shares[] = {[1] = {0, 0}, [2] = {40, 232}, [3] = {32, 160}, [4] = {32, 112}};

static int consumers(const struct instance *instance)
{
    return tile_rows(instance) / BAND_ROWS;
}

/* The keys that one load brings: those of a step, or as many as always lie in one page. */
static int run_keys(const struct instance *instance)
{
    int run = tile_keys(instance);
    for (int rest = instance->signature.own[OWN_PAGE]; rest > 0;) {
        int next = run % rest;
        run = rest;
        rest = next;
    }
    return run;
}

static int shared_bytes(const struct instance *instance)
{
    return instance->value[QUERY_STAGES] * tile_rows(instance) * key_line_bytes(instance) +
           instance->value[ATTENTION_STAGES] * tile_keys(instance) *
               (key_line_bytes(instance) + value_line_bytes(instance)) +
           tile_rows(instance) * OUTPUT_LINE_BYTES + ITEM_SLOTS * ITEM_BYTES +
           ATTENTION_BARRIER_BYTES;
}

static struct attention_block block_of(const struct instance *instance)
{
    const struct signature *signature = &instance->signature;
    double scores = tile_rows(instance) * tile_keys(instance);
    double matrix = 4 * scores *
                    (signature_head_size(signature) + signature_value_size(signature)) /
                    WGMMA_FLOPS_PER_CYCLE_AND_BYTE;
    double softmax = scores / 12,
           exposed = (instance->value[TURNS] ? 0.6 : 0.9) / consumers(instance);
    return (struct attention_block){
        GROUP_THREADS * (consumers(instance) + 1),
        shared_bytes(instance),
        .resident = 1,
        .persistent = true,
        .step_cycles = fmax(matrix, softmax) + exposed * fmin(matrix, softmax) + 150,
        .item_cycles = tile_rows(instance) * signature_value_size(signature) / 16.0 +
                       600.0 / instance->value[QUERY_STAGES],
        .steps_in_flight = instance->value[ATTENTION_STAGES]};
}

static const char *signature_error(const struct signature *signature,
                                   const struct architecture *chip)
{
    if (!chip->hopper)
        return "the hopper_attention family needs sm_90";
    if (signature->b_type != signature->type || signature->own[OWN_PAGE] % LEAST_RUN)
        return "the hopper_attention family takes a cache of 16 bits, and pages of a multiple of 8 "
               "tokens";
    return NULL;
}

static bool applies(const struct query *query)
{
    struct signature signature = problem_signature(query->problem);
    return !signature_error(&signature, query->target->architecture) &&
           !attention_must_balance(query->problem);
}

static const char *config_error(const struct instance *instance, const struct architecture *chip)
{
    const char *error = signature_error(&instance->signature, chip);
    if (error)
        return error;
    int keys = tile_keys(instance), count = consumers(instance);
    if (tile_rows(instance) % BAND_ROWS || count < 1 || count > 4 || keys < 16 || keys > 256 ||
        keys % 16)
        return "the tile has 64, 128, 192 or 256 rows, and a multiple of 16 keys up to 256";
    if (instance->value[TURNS] && count == 1)
        return "one warpgroup has no other to take turns with";
    if (shared_bytes(instance) > chip->shared_bytes)
        return "the tiles do not fit in shared memory";
    int registers = signature_value_size(&instance->signature) / 2 + keys * 3 / 4 + OTHER_REGISTERS;
    if (registers > (count > 1 ? register_shares[count].consumer : chip->thread_registers))
        return "the sums and weights do not fit in registers";
    return NULL;
}

static void traits(const struct instance *instance, const struct architecture *chip,
                   cktune_traits *out)
{
    (void)chip;
    struct attention_block block = block_of(instance);
    attention_traits(instance, &block, out);
    out->waves[0] = 4 * consumers(instance);
    out->waves[1] = 1;
    out->instruction[0] = BAND_ROWS;
    out->instruction[1] = tile_keys(instance);
    out->instruction[2] = 16;
    out->instruction_name = "wgmma";
    out->transfers[0] = out->transfers[1] = (cktune_transfer){"TMA", BOX_COLUMNS};
    out->pipeline = "ring";
    out->scheduler = instance->value[TURNS] ? "interwave" : "intrawave";
}

static void source(const struct instance *instance, const struct architecture *chip,
                   struct text *text)
{
    struct attention_block block = block_of(instance);
    text_define(text, "THREADS", block.threads);
    text_define(text, "SHARED_BYTES", block.shared_bytes);
    text_define(text, "VALUES_PER_ELEMENT", 1);
    text_define(text, "BALANCES", false);
    text_define(text, "RUN_KEYS", run_keys(instance));
    text_define(text, "PRODUCER_REGISTERS", register_shares[consumers(instance)].producer);
    text_define(text, "CONSUMER_REGISTERS", register_shares[consumers(instance)].consumer);
    text_add(text, "#include \"%s\"\n#include \"attention/hopper.h\"\n", chip->header);
}

static double time_us(const struct instance *instance, const struct query *query)
{
    struct attention_block block = block_of(instance);
    return attention_time_us(instance, query, &block);
}

/* A box is 64 values of some heads and tokens. */
static struct tensor_view view_of(const struct tensor *tensor, const void *base, int heads,
                                  int tokens)
{
    const int64_t *size = tensor->size, *stride = tensor->stride;
    return (struct tensor_view){
        base,
        .element_bytes = 2,
        .rank = 4,
        .swizzle_bytes = 2 * BOX_COLUMNS,
        .long_fetches = size[ALONG_VALUES] % (2 * BOX_COLUMNS) == 0,
        .size = {size[ALONG_VALUES], size[ALONG_HEADS], size[ALONG_TOKENS], size[ALONG_BATCH]},
        .stride_bytes = {0, 2 * stride[ALONG_HEADS], 2 * stride[ALONG_TOKENS],
                         2 * stride[ALONG_BATCH]},
        .box = {BOX_COLUMNS, heads, tokens, 1}};
}

static cktune_status launch_attention(const struct call *call)
{
    const struct instance *instance = call->instance;
    struct device *device = call->kernel->device;
    struct attention_block block = block_of(instance);
    struct tensor tensors[MOST_TENSORS];
    struct tma_attention_arguments all = {0};
    TRY(attention_arguments_make(call, &block, tensors, &all.rest));

    /* The block table may name any page. */
    if (call->query.problem->attention.page)
        tensors[ATTENTION_K].size[ALONG_BATCH] = tensors[ATTENTION_V].size[ALONG_BATCH] = INT32_MAX;
    int pack = all.rest.pack.value;
    const struct tensor_view views[] = {
        [MAP_Q] = view_of(&tensors[ATTENTION_Q], all.rest.q.base, pack, tile_rows(instance) / pack),
        [MAP_K] = view_of(&tensors[ATTENTION_K], all.rest.k.base, 1, run_keys(instance)),
        [MAP_V] = view_of(&tensors[ATTENTION_V], all.rest.v.base, 1, run_keys(instance))};
    for (int i = 0; i < ATTENTION_MAPS; i++)
        TRY(device->calls->encode_tensor_map(device, &views[i], all.maps[i]));
    return attention_queue(call, &block, &all.rest, &all, sizeof all);
}

/* ---- The space ---- */

/* Beside the usual lengths, those that cut a short sequence into one or two equal steps. */
static VALUE_LISTER(list_tiles)
{
    static const int lengths[] = {64, 80, 96, 128, 160};
    const cktune_attention *shape = &query->problem->attention;
    int64_t rows = shape->queries * shape->heads / shape->kv_heads;
    bool narrow = shape->head_size + shape->value_size <= 256;
    for (int m = rows > 1024 ? 2 * BAND_ROWS : BAND_ROWS;
         m <= 4 * BAND_ROWS && m - BAND_ROWS < rows; m += BAND_ROWS) {
        for (size_t i = 0; i < COUNT_OF(lengths); i++)
            if (lengths[i] % 64 == 0 ||
                (m > BAND_ROWS && (lengths[i] > 128 || !narrow || m >= 3 * BAND_ROWS)))
                add_value(out, make_shape(m, lengths[i], 0));
        for (int steps = 1; steps <= 2 && shape->keys <= 256; steps++)
            add_value(out, make_shape(m, round_up(divide_up(shape->keys, steps), 16), 0));
    }
}

static VALUE_LISTER(list_schedulers)
{
    add_value(out, SCHEDULER_INTRAWAVE);
    if (consumers(partial) > 1)
        add_value(out, SCHEDULER_INTERWAVE);
}

/* A second Q hides the load of the next item's. */
static VALUE_LISTER(list_query_stages)
{
    struct instance doubled = *partial;
    doubled.value[QUERY_STAGES] = 2;
    add_value(out, config_error(&doubled, query->target->architecture) ? 1 : 2);
}

/* As many as fit. Several warpgroups take so long over a stage that four are enough. */
static VALUE_LISTER(list_stages)
{
    struct instance deep = *partial;
    deep.value[ATTENTION_STAGES] = consumers(partial) > 1 ? 4 : MOST_STAGES;
    while (deep.value[ATTENTION_STAGES] > 2 && config_error(&deep, query->target->architecture))
        deep.value[ATTENTION_STAGES]--;
    add_value(out, deep.value[ATTENTION_STAGES]);
}

static VALUE_LISTER(list_splits)
{
    if (config_error(partial, query->target->architecture)) {
        add_value(out, 1);
        return;
    }
    struct attention_block block = block_of(partial);
    attention_list_splits(partial, query, &block, out);
}

static const char *const scheduler_words[] = {"intrawave", "interwave", NULL};

/* clang-format off */
static const struct parameter parameters[] = {
    {"tile", ATTENTION_TILE, FORM_PAIR, .list_values = list_tiles, "TILE", make_shape(128, 128, 0), .always_printed = true, .role = ROLE_TILE},
    {"scheduler", TURNS, WORDS(scheduler_words), list_schedulers, "SCHEDULER", SCHEDULER_INTRAWAVE, .role = ROLE_SCHEDULER},
    {"q_stages", QUERY_STAGES, COUNT(1, 2), .list_values = list_query_stages, "QUERY_STAGES", 1},
    {"stages", ATTENTION_STAGES, COUNT(2, MOST_STAGES), .list_values = list_stages, "STAGES", 2},
    ATTENTION_LAUNCH_PARAMETERS(list_splits),
    {0},
};
/* clang-format on */

const struct family hopper_attention_family = {
    .name = "hopper_attention",
    .operations = OPERATION_BIT(CKTUNE_ATTENTION),
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = parameters,
    .entry_points = attention_entry_points,
    .applies = applies,
    .config_error = config_error,
    .traits = traits,
    .alignment_bytes = attention_alignment_bytes,
    .source = source,
    .rejection = attention_rejection,
    .time_us = time_us,
    .needs = attention_needs,
    .load = code_object_load,
    .unload = code_object_unload,
    .launch = launch_attention,
};
