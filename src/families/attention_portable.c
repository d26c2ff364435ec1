/* The portable_attention family, for every architecture. See kernel_src/attention/portable.h. */
#include "src/families/attention.h"
#include "src/tiled/tiled.h"
#include "src/util/numbers.h"

#include <math.h>

enum { WAVE_GRID = ATTENTION_PARAMETERS, INSTRUCTION_ROWS, KEY_LOADS, QUERY_HOME, PREFETCHED_KEYS };
enum { OTHER_REGISTERS = 36, DIRECT_PAGE = 16, WIDENED_PADDING = 1024 };

static const char *const load_words[] = {"staged", "direct", "plain", NULL};

static int waves_down(const struct instance *instance)
{
    return shape_m(instance->value[WAVE_GRID]);
}

static int waves_along(const struct instance *instance)
{
    return shape_n(instance->value[WAVE_GRID]);
}

static int block_threads(const struct instance *instance, const struct architecture *chip)
{
    return waves_down(instance) * waves_along(instance) * chip->wave_lanes;
}

static bool is_direct(const struct instance *instance)
{
    return instance->value[KEY_LOADS] == KEYS_DIRECT;
}

/* Direct loads leave fp8 as it is in shared memory, where it is read two values at a time. */
static int values_per_element(const struct instance *instance)
{
    return is_direct(instance) ? 2 / stored_bytes(instance->signature.b_type) : 1;
}

/* Of a key and its value in shared memory. */
static int line_bytes(const struct instance *instance)
{
    int values = values_per_element(instance);
    return (int)(round_up(key_line_bytes(instance) / values, 2 * BOX_COLUMNS) +
                 round_up(value_line_bytes(instance) / values, 2 * BOX_COLUMNS));
}

static bool holds_queries(const struct instance *instance)
{
    return instance->value[QUERY_HOME] == QUERIES_IN_REGISTERS;
}

static const struct instruction *instruction_of(const struct instance *instance,
                                                const struct architecture *chip)
{
    return find_instruction(chip, instance->signature.type, instance->value[INSTRUCTION_ROWS]);
}

static int value_columns(const struct instance *instance)
{
    return (int)round_up(signature_value_size(&instance->signature),
                         instance->value[INSTRUCTION_ROWS]);
}

static int shared_bytes(const struct instance *instance, const struct architecture *chip)
{
    int rows = tile_rows(instance);
    int ring = instance->value[ATTENTION_STAGES] * tile_keys(instance) * line_bytes(instance);
    if (stored_bytes(instance->signature.b_type) == 1 && !is_direct(instance))
        ring += WIDENED_PADDING;
    int queries = rows * key_line_bytes(instance);
    int64_t loop =
        holds_queries(instance) && !is_direct(instance) ? larger(ring, queries) : ring + queries;
    int joined =
        (waves_along(instance) - 1) * rows * (4 * value_columns(instance) + chip->wave_lanes);
    return (int)larger(loop, joined + waves_down(instance) * instance->value[INSTRUCTION_ROWS] *
                                          OUTPUT_LINE_BYTES);
}

static int registers(const struct instance *instance, const struct architecture *chip)
{
    const struct signature *signature = &instance->signature;
    int rows = tile_rows(instance) / waves_down(instance),
        keys = tile_keys(instance) / waves_along(instance);
    int query_bytes = holds_queries(instance) * rows * 2 * signature_head_size(signature);
    int staged_bytes =
        instance->value[KEY_LOADS] == KEYS_STAGED
            ? tile_keys(instance) * line_bytes(instance) / 2 * stored_bytes(signature->b_type)
            : 0;
    int pages = signature->own[OWN_PAGE] ? 16 * tile_keys(instance) : 0;
    return (rows * (value_columns(instance) + keys) + (query_bytes / 4 << chip->doubled_operands)) /
               chip->wave_lanes +
           (staged_bytes / 4 + pages) / block_threads(instance, chip) + BYTES_AHEAD / 4 +
           OTHER_REGISTERS;
}

static struct attention_block block_of(const struct instance *instance,
                                       const struct architecture *chip, int compiled_registers)
{
    struct attention_block block = {block_threads(instance, chip), shared_bytes(instance, chip)};
    block.resident =
        resident_blocks(chip, block.threads, block.shared_bytes,
                        compiled_registers ? compiled_registers : registers(instance, chip));

    block.balances = tile_rows(instance) <= DECODING_ROWS;

    double rows = tile_rows(instance), keys = tile_keys(instance),
           head = signature_head_size(&instance->signature);
    double columns = head + value_columns(instance);
    double matrix = 2 * rows * keys * columns / instruction_of(instance, chip)->flops_per_cycle /
                    chip->costs->matrix_share;
    double shared = 2 *
                    ((waves_down(instance) + (is_direct(instance) ? 1 : 2)) * keys * columns /
                         values_per_element(instance) +
                     !holds_queries(instance) * waves_along(instance) * rows * head) /
                    (4 * chip->shared_banks);
    double widening =
        (values_per_element(instance) - 1) * waves_down(instance) * keys * columns / 48;
    double softmax = rows * keys / 16,
           waves = (double)block.resident * block.threads / chip->wave_lanes;
    block.step_cycles = (fmax(matrix, shared) + 0.4 * (fmin(matrix, shared) + softmax + widening)) *
                            (1 + 1.5 / waves) +
                        chip->costs->step_cycles / block.resident;
    block.item_cycles = (2000 + rows * columns / 16) / block.resident;
    block.step_cycles *= instance->value[KEY_LOADS] == KEYS_PLAIN ? 1.3 : 1;
    block.steps_in_flight = instance->value[ATTENTION_STAGES] -
                            (waves_down(instance) > 1 && is_direct(instance) ? 1 : 0.5);
    return block;
}

static const char *loads_error(const struct instance *instance, const struct architecture *chip)
{
    const struct signature *signature = &instance->signature;
    int threads = block_threads(instance, chip), passes = 8 * tile_keys(instance) / threads;
    if (8 * tile_keys(instance) % threads != 0 ||
        (!chip->transposing_reads && passes != 2 && passes != 4 && passes != 8))
        return "the threads cannot share out the tile's keys";
    if (is_direct(instance) != (instance->value[ATTENTION_STAGES] > 1))
        return "direct loads take several stages, and the others one";
    if (is_direct(instance) && !chip->direct_loads)
        return "direct loads need gfx950 or NVIDIA";
    if (values_per_element(instance) > 1 &&
        (signature_head_size(signature) | signature_value_size(signature)) % BOX_COLUMNS)
        return "direct loads of fp8 need head sizes that are multiples of 64";
    if (is_direct(instance) && chip->vendor == VENDOR_AMD && signature->own[OWN_PAGE] % DIRECT_PAGE)
        return "direct loads need pages of a multiple of 16 tokens";
    return NULL;
}

static const char *config_error(const struct instance *instance, const struct architecture *chip)
{
    const struct instruction *instruction = instruction_of(instance, chip);
    if (!instruction)
        return "the chip has no matrix instruction of this size";
    int threads = block_threads(instance, chip), keys = tile_keys(instance);
    if (threads < 64 || threads > 512 || keys > 256 || keys < 32 || (keys & (keys - 1)))
        return "a block has 64 to 512 threads, and a step 32, 64, 128 or 256 keys";
    if (tile_rows(instance) == 0 || tile_rows(instance) % (waves_down(instance) * instruction->m) ||
        keys % (waves_along(instance) * larger(instruction->n, instruction->slice_bytes / 2)))
        return "a wave's share of the tile is not whole matrix instructions";
    if (shared_bytes(instance, chip) > chip->shared_bytes)
        return "the tiles do not fit in shared memory";
    if (registers(instance, chip) > register_limit(chip, threads))
        return "the sums and operands do not fit in registers";
    return loads_error(instance, chip);
}

static void traits(const struct instance *instance, const struct architecture *chip,
                   cktune_traits *out)
{
    const struct instruction *instruction = instruction_of(instance, chip);
    struct attention_block block = block_of(instance, chip, 0);
    attention_traits(instance, &block, out);
    out->waves[0] = waves_down(instance);
    out->waves[1] = waves_along(instance);
    out->instruction[0] = instruction->m;
    out->instruction[1] = instruction->n;
    out->instruction[2] = instruction->k;
    out->instruction_name = instruction->name;
    out->transfers[0] = (cktune_transfer){"staged", 8};
    out->transfers[1] = (cktune_transfer){load_words[instance->value[KEY_LOADS]], 8};
    out->pipeline = is_direct(instance) ? "ring" : "one buffer";
}

static void source(const struct instance *instance, const struct architecture *chip,
                   struct text *text)
{
    int spare = tile_rows(instance) > DECODING_ROWS ? 32 : 8; /* registers, beyond the estimate */
    struct attention_block block = block_of(instance, chip, registers(instance, chip) + spare);
    text_define(text, "THREADS", block.threads);
    text_define(text, "BLOCKS_PER_UNIT", block.resident);
    text_define(text, "SHARED_BYTES", block.shared_bytes);
    text_define(text, "LOADS_DIRECTLY", is_direct(instance));
    text_define(text, "VALUES_PER_ELEMENT", values_per_element(instance));
    text_define(text, "BALANCES", block.balances);
    text_define(text, "PREFETCHES", chip->hopper && block.balances);
    text_define(text, "TRANSPOSING_READS", chip->transposing_reads);
    text_add(text, "#include \"%s\"\n#include \"attention/portable.h\"\n", chip->header);
}

static double time_us(const struct instance *instance, const struct query *query)
{
    struct attention_block block =
        block_of(instance, query->target->architecture, query->registers);
    return attention_time_us(instance, query, &block);
}

/* On sm_90 the next launch's blocks start wherever there is room, and would pile up on some compute
 * units while others stay empty. So a small grid asks for so much shared memory that a unit holds
 * only its share. Behind a merge all units are empty anyway. */
static int evenly_spread_bytes(const struct target *target, const struct attention_block *block,
                               const struct attention_arguments *arguments)
{
    const struct architecture *chip = target->architecture;
    if (!chip->hopper || arguments->splits.value > 1)
        return block->shared_bytes;
    int64_t share = divide_up(arguments->blocks, target->compute_units);
    return (int)larger(block->shared_bytes, chip->unit_shared_bytes / (share + 1));
}

/* Whether the next kernel must wait for this one to end. If the grid leaves part of the chip free,
 * the next kernel's blocks would start there, and so be spread unevenly over the GPCs, each of
 * which has a limited bandwidth. For a long launch, that costs more than the early start gains. */
static bool runs_alone(const struct query *query, const struct attention_block *block,
                       const struct attention_arguments *arguments)
{
    enum { LONG_LAUNCH_BYTES = 64 << 20 };
    int64_t units = query->target->compute_units, places = round_up(arguments->blocks, units);
    return block->balances && arguments->splits.value == 1 && places <= block->resident * units &&
           10 * arguments->blocks < 9 * places &&
           problem_traffic_bytes(query->problem) >= LONG_LAUNCH_BYTES;
}

static cktune_status launch_attention(const struct call *call)
{
    struct attention_block block = block_of(call->instance, call->query.target->architecture, 0);
    struct tensor tensors[MOST_TENSORS];
    struct attention_arguments arguments;
    TRY(attention_arguments_make(call, &block, tensors, &arguments));
    if (!arguments.key_starts)
        arguments.prefetched_keys = call->instance->value[PREFETCHED_KEYS];
    arguments.runs_alone = runs_alone(&call->query, &block, &arguments);
    block.shared_bytes = evenly_spread_bytes(call->query.target, &block, &arguments);
    return attention_queue(call, &block, &arguments, &arguments, sizeof arguments);
}

/* ---- The space ---- */

/* Whether the kernel is sure to need no scratch. Compilers take far more than the estimate. */
static bool is_roomy(const struct instance *instance, const struct architecture *chip)
{
    enum { MARGIN = 80 };
    return !config_error(instance, chip) && registers(instance, chip) + MARGIN <=
                                                register_limit(chip, block_threads(instance, chip));
}

static void general(const struct query *query, struct instance *instance)
{
    instance->value[ATTENTION_TILE] = make_shape(64, 32, 0);
    instance->value[WAVE_GRID] = make_shape(4, 1, 0);
    if (!is_roomy(instance, query->target->architecture))
        instance->value[KEY_LOADS] = KEYS_PLAIN;
    if (config_error(instance, query->target->architecture)) {
        instance->value[ATTENTION_TILE] = make_shape(32, 32, 0);
        instance->value[WAVE_GRID] = make_shape(2, 1, 0);
    }
}

static VALUE_LISTER(list_tiles)
{
    const cktune_attention *shape = &query->problem->attention;
    int64_t rows = shape->queries * shape->heads / shape->kv_heads;
    int64_t least = rows <= DECODING_ROWS ? rows : rows <= 128 ? 32 : 64;
    for (int m = 16; m <= 256 && (m == 16 || m < 2 * rows); m *= 2)
        for (int n = 32; n <= 128 && m >= least; n *= 2)
            add_value(out, make_shape(m, n, 0));

    if (rows <= 16 && stored_bytes(query->problem->b.type) == 1)
        add_value(out, make_shape(16, 256, 0));

    /* For the largest heads, a chip may have room only for the general kernel's tiles. */
    for (int m = 32; m <= 64 && shape->head_size + shape->value_size > 256; m *= 2)
        add_value(out, make_shape(m, 32, 0));
}

static VALUE_LISTER(list_waves)
{
    int rows = tile_rows(partial);
    for (int down = (int)larger(rows / 32, 1); down <= smaller(rows / 16, 8); down *= 2)
        for (int along = 1; along == 1 || (rows <= 32 && down * along <= 8); along *= 2)
            add_value(out, make_shape(down, along, 0));
}

static VALUE_LISTER(list_instructions)
{
    for (int rows = 16; rows <= 32; rows *= 2)
        if (find_instruction(query->target->architecture, partial->signature.type, rows))
            add_value(out, rows);
}

static VALUE_LISTER(list_loads)
{
    struct instance direct = *partial;
    direct.value[KEY_LOADS] = KEYS_DIRECT;
    direct.value[ATTENTION_STAGES] = 2;
    bool fits = !config_error(&direct, query->target->architecture);
    if (fits)
        add_value(out, KEYS_DIRECT);
    if (!fits || partial->signature.b_type != partial->signature.type)
        add_value(out, KEYS_STAGED);
    if (!fits && tile_keys(partial) == 32 && !is_roomy(partial, query->target->architecture))
        add_value(out, KEYS_PLAIN);
}

static VALUE_LISTER(list_stages)
{
    int most = !is_direct(partial) ? 1 : tile_rows(partial) <= 32 ? 4 : 3;
    for (int stages = 1 + is_direct(partial); stages <= most; stages++)
        add_value(out, stages);
}

static VALUE_LISTER(list_homes)
{
    struct instance held = *partial;
    held.value[QUERY_HOME] = QUERIES_IN_REGISTERS;
    bool fits = !config_error(&held, query->target->architecture);
    if (fits)
        add_value(out, QUERIES_IN_REGISTERS);
    if (!fits || tile_rows(partial) > 32 || !is_direct(partial))
        add_value(out, QUERIES_IN_SHARED);
}

static VALUE_LISTER(list_splits)
{
    const struct architecture *chip = query->target->architecture;
    if (config_error(partial, chip)) {
        add_value(out, 1);
        return;
    }
    struct attention_block block = block_of(partial, chip, 0);
    attention_list_splits(partial, query, &block, out);
}

static VALUE_LISTER(list_prefetches)
{
    add_value(out,
              query->target->architecture->hopper && tile_rows(partial) <= DECODING_ROWS ? 128 : 0);
}

static const char *const home_words[] = {"shared", "registers", NULL};

/* clang-format off */
static const struct parameter parameters[] = {
    {"tile", ATTENTION_TILE, FORM_PAIR, .list_values = list_tiles, "TILE", make_shape(64, 32, 0), .always_printed = true, .role = ROLE_TILE},
    {"waves", WAVE_GRID, FORM_PAIR, .list_values = list_waves, "WAVES", make_shape(4, 1, 0), .always_printed = true},
    {"matrix", INSTRUCTION_ROWS, COUNT(16, 32), .list_values = list_instructions, "MATRIX_SIZE", 16},
    {"loads", KEY_LOADS, WORDS(load_words), list_loads, "LOAD_PATH", KEYS_STAGED, .role = ROLE_PIPELINE},
    {"stages", ATTENTION_STAGES, COUNT(1, 8), .list_values = list_stages, "STAGES", 1},
    {"q_in", QUERY_HOME, WORDS(home_words), list_homes, "QUERIES", QUERIES_IN_SHARED},
    ATTENTION_LAUNCH_PARAMETERS(list_splits),
    {"prefetch", PREFETCHED_KEYS, COUNT(0, 1024), .list_values = list_prefetches, .at_launch = true},
    {0},
};
/* clang-format on */

const struct family portable_attention_family = {
    .name = "portable_attention",
    .operations = OPERATION_BIT(CKTUNE_ATTENTION),
    .oldest_launch_version = 1,
    .launch_version = 1,
    .parameters = parameters,
    .entry_points = attention_entry_points,
    .general = general,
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
