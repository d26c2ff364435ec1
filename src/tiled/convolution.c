/* A convolution as products: see kernel_src/operations/convolution.h. The three directions differ
 * only in which of the input, the filter and the output they take as A, B and D. */
#include "src/numbers.h"
#include "src/tiled/tiled.h"

#define MOST_GRAIN 16
#define LARGEST_TENSOR_BYTES (INT64_C(1) << 31)

struct geometry {
    int64_t groups, in, out; /* the channels are those of one group */
    int64_t input_pixels, output_pixels, taps;
    int64_t phases, phase_pixels;
};

static struct geometry measure(const cktune_convolution *convolution)
{
    int64_t groups = convolution->groups;
    struct geometry found = {
        groups, convolution->in_channels / groups, convolution->out_channels / groups, 1, 1, 1, 1,
        1};
    for (int axis = 0; axis < convolution->rank; axis++) {
        int64_t stride = convolution->stride[axis];
        found.input_pixels *= convolution->input[axis];
        found.output_pixels *= convolution_output(convolution, axis);
        found.taps *= convolution->filter[axis];
        found.phases = smaller(found.phases * smaller(stride, INT32_MAX), INT32_MAX);
        found.phase_pixels *= divide_up(convolution->input[axis], stride);
    }
    return found;
}

/* `count` matrices of `lines` by `channels`, with channels last or first. */
struct tensor {
    int64_t count, lines, channels;
    bool channels_first;
    int element_bytes;
};

/* Returns the distance between lines. */
static int64_t place_tensor(struct side *side, struct tensor tensor, bool repacked)
{
    side->bytes = (double)(tensor.count * tensor.lines * tensor.channels) * tensor.element_bytes;
    if (!repacked)
        return tensor.channels;
    side->job = (struct repack_job){.from_matrix = tensor.lines * tensor.channels,
                                    .from_line = tensor.channels_first ? 1 : tensor.channels,
                                    .from_element = tensor.channels_first ? tensor.lines : 1,
                                    .lines = tensor.lines,
                                    .length = (int)smaller(tensor.channels, INT32_MAX),
                                    .count = (int)smaller(tensor.count, INT32_MAX)};
    if (!tensor.channels_first && tensor.count * tensor.lines < INT32_MAX / tensor.channels) {
        side->job.lines *= side->job.count;
        side->job.count = 1;
    }
    return repack_shape(&side->job, tensor.element_bytes);
}

/* Returns the channels that a group has there: with one group, the padding counts too. */
static int64_t place_images(struct side *side, struct tensor tensor, int64_t groups, bool repacked)
{
    side->ld = place_tensor(side, tensor, repacked);
    side->stride = groups > 1 ? tensor.channels / groups : 0;
    side->image = tensor.lines * side->ld;
    side->start_grain = side->grain = (int32_t)alignment_of(side->ld | side->stride, MOST_GRAIN);
    return groups > 1 ? side->stride : side->ld;
}

/* Returns the distance between taps. */
static int64_t place_filter(struct side *side, struct tensor tensor, int64_t groups, bool repacked)
{
    int64_t pitch = place_tensor(side, tensor, repacked);
    side->ld = tensor.lines * pitch;
    side->stride = groups > 1 ? tensor.count / groups * side->ld : 0;
    side->start_grain = side->grain = (int32_t)alignment_of(pitch, MOST_GRAIN);
    return pitch;
}

/* With channels first, D's lines run along the pixels. */
static void place_output(struct side *side, struct tensor tensor, int64_t groups, bool scattered)
{
    place_images(side, tensor, groups, false);
    if (!tensor.channels_first)
        return;
    side->ld = tensor.lines;
    side->stride *= tensor.lines;
    side->start_grain = side->grain =
        scattered ? 1 : (int32_t)alignment_of(tensor.lines, MOST_GRAIN);
}

static void narrow(struct side *side, int64_t channels)
{
    side->grain = (int32_t)alignment_of(channels, side->grain);
}

static void place_tensors(const struct instance *instance, const cktune_problem *problem,
                          const struct geometry *shape, struct product *out)
{
    bool first = problem->a.layout == CKTUNE_NCHW;
    bool repack_a = instance->repack & REPACK_A;
    bool repack_b = instance->repack & REPACK_B;
    int bytes = stored_bytes(problem->a.type);
    int64_t groups = shape->groups;
    struct tensor input = {problem->batch, shape->input_pixels, groups * shape->in, first, bytes};
    struct tensor output = {problem->batch, shape->output_pixels, groups * shape->out, first,
                            bytes};
    struct tensor filter = {groups * shape->out, shape->taps, shape->in, first, bytes};

    if (problem->operation == CKTUNE_CONV_FWD) {
        output.element_bytes = stored_bytes(problem->d.type);
        out->tap_pitch = place_filter(&out->b, filter, groups, repack_b);
        out->channels = smaller(place_images(&out->a, input, groups, repack_a), out->tap_pitch);
        narrow(&out->a, out->channels);
        narrow(&out->b, out->channels);
        place_output(&out->d, output, groups, false);
    } else if (problem->operation == CKTUNE_CONV_BWD_DATA) {
        input.element_bytes = stored_bytes(problem->d.type);
        place_images(&out->a, output, groups, repack_a);
        out->channels = shape->out;
        narrow(&out->a, out->channels);
        out->tap_pitch = place_filter(&out->b, filter, groups, repack_b);
        place_output(&out->d, input, groups, shape->phases > 1);
    } else {
        filter.element_bytes = stored_bytes(problem->d.type);
        place_images(&out->a, output, groups, repack_a);
        out->channels = place_images(&out->b, input, groups, repack_b);
        place_filter(&out->d, filter, groups, false);
        if (first && shape->taps > 1)
            out->d.grain = 1;
    }
}

int64_t tensor_limit_bytes(const struct instance *instance)
{
    return instance->max_tensor_bytes ? instance->max_tensor_bytes : LARGEST_TENSOR_BYTES;
}

int64_t batch_pieces(const struct instance *instance, int64_t images, int64_t image_bytes)
{
    return divide_up(images, larger(tensor_limit_bytes(instance) / image_bytes, 1));
}

static void cut_batch(const struct instance *instance, const cktune_problem *problem,
                      struct product *out)
{
    int64_t limit = tensor_limit_bytes(instance);
    int bytes = stored_bytes(problem->a.type);
    int64_t image_bytes = larger(larger(out->a.image, out->b.image) * bytes,
                                 out->d.image * stored_bytes(problem->d.type));
    int64_t filter_bytes = out->b.image ? 0 : (int64_t)out->b.bytes / problem->convolution.groups;
    if (out->b.job.blocks && !out->b.image)
        filter_bytes = filter_bytes / out->b.job.length * out->b.job.pitch;
    out->pieces = batch_pieces(instance, problem->batch, image_bytes);
    out->wide = image_bytes > limit || filter_bytes > limit;
}

static bool has_taps(const struct instance *instance)
{
    return instance->specialization == CONV_DEFAULT || instance->specialization == CONV_ODDC;
}

static int32_t ragged_pixels(const cktune_problem *problem, const struct product *product,
                             int64_t tile, int32_t padding)
{
    int64_t least = problem->batch / product->pieces * product->image_pixels;
    bool unequal = problem->batch % product->pieces != 0;
    return least % tile || (unequal && product->image_pixels % tile) ? padding : 0;
}

void convolution_product(const struct instance *instance, const cktune_problem *problem,
                         const struct tiling *tiling, struct product *out)
{
    const struct geometry shape = measure(&problem->convolution);
    bool backward_data = problem->operation == CKTUNE_CONV_BWD_DATA;
    place_tensors(instance, problem, &shape, out);
    cut_batch(instance, problem, out);

    bool gapless = instance->specialization == CONV_ODDC || (backward_data && !has_taps(instance));
    out->tap_span = gapless ? out->channels : round_up(out->channels, tiling->tap_grain);
    out->taps = shape.taps;
    out->phases = backward_data ? shape.phases : 1;
    out->image_pixels = backward_data ? shape.phase_pixels : shape.output_pixels;
    int64_t pixels = divide_up(problem->batch, out->pieces) * out->image_pixels;
    int64_t gathered = has_taps(instance) ? shape.taps * out->tap_span : out->channels;
    int64_t run =
        instance->specialization == CONV_ODDC && out->phases == 1 ? gathered : out->channels;

    if (problem->operation == CKTUNE_CONV_BWD_WEIGHT) {
        out->m = shape.out;
        out->n = gathered;
        out->k = pixels;
        out->k_pieces = out->pieces;
        out->ragged = (out->m % tiling->m ? PAD_M : 0) | (run % tiling->n ? PAD_N : 0) |
                      ragged_pixels(problem, out, tiling->k, PAD_K);
    } else {
        out->m = pixels;
        out->n = backward_data ? shape.in : shape.out;
        out->k = gathered;
        out->ragged = ragged_pixels(problem, out, tiling->m, PAD_M) |
                      (out->n % tiling->n ? PAD_N : 0) | (run % tiling->k ? PAD_K : 0);
    }

    /* Each tap belongs to one phase, so the phases of a tile take one whole k between them. */
    int64_t members = shape.groups * (out->pieces / out->k_pieces);
    double tiles = (double)divide_up(out->m, (int64_t)tiling->m * tiling->cluster_m) *
                   (double)divide_up(out->n, (int64_t)tiling->n * tiling->cluster_n) *
                   (double)members;
    out->members = (double)members * (double)out->phases;
    out->tiles = tiles * (double)out->phases < 0x1p31 ? (int64_t)tiles * out->phases : INT32_MAX;
    out->steps = tiles * (double)out->k_pieces * (double)divide_up(out->k, tiling->k);
    out->uniform = out->phases == 1 && out->pieces == 1;
}

const char *specialization_rejection(const struct instance *instance, const cktune_problem *problem,
                                     const struct tiling *tiling, const struct product *product)
{
    enum { LONGEST_AXIS = 1 << 30, LONGEST_STEP = 1 << 15 };
    const cktune_convolution *convolution = &problem->convolution;
    bool padded = false;
    bool strided = false;
    for (int axis = 0; axis < convolution->rank; axis++) {
        int64_t pads = convolution->pad[axis] + convolution->pad_right[axis];
        padded |= pads > 0;
        strided |= convolution->stride[axis] > 1;
        if (convolution->input[axis] + pads > LONGEST_AXIS ||
            larger(convolution->stride[axis], convolution->dilation[axis]) > LONGEST_STEP ||
            (double)(convolution->pad[axis] + convolution->stride[axis]) *
                    (double)convolution->stride[axis] >=
                0x1p31)
            return "an axis, a stride or a dilation is too long for 32-bit coordinates";
    }
    if (!has_taps(instance) && (product->taps > 1 || padded))
        return "the filter is not 1x1, or the input is padded";
    if (instance->specialization == CONV_FILTER1X1STRIDE1PAD0 && strided)
        return "the stride is not 1";
    if (instance->specialization != CONV_ODDC)
        return NULL;
    if (product->channels % tiling->tap_grain == 0)
        return "the channels fill whole tiles, which oddc is not for";
    if (problem->operation == CKTUNE_CONV_FWD && product->tap_pitch != product->channels)
        return "oddc needs a filter with no gaps between its taps";
    return NULL;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Backward-data walks each phase's pixels of the input, and gathers from the gradient. */
static void walk_by_phases(struct conv_axis *axis)
{
    axis->common = (int)common_divisor(axis->stride, axis->dilation);
    axis->tap_period = axis->stride / axis->common;
    axis->source = axis->pixels.value;
    axis->pixels = make_divisor(divide_up(axis->input, axis->stride));
    axis->pixel_step = 1;
    axis->tap_step = axis->dilation / axis->common;
    axis->taps[0] = make_divisor(divide_up(axis->filter, axis->tap_period));
    axis->taps[1] = make_divisor(axis->filter / axis->tap_period);
    while ((axis->inverse * axis->tap_step - 1) % axis->tap_period != 0)
        axis->inverse++;

    /* The last tap reaches back furthest; rounded up, as it lands on a whole pixel. */
    int back = (axis->filter - 1) * axis->dilation - axis->pad;
    axis->lowest = back >= 0 ? -(back / axis->stride) : (int)divide_up(-back, axis->stride);
}

void convolution_arguments(const struct instance *instance, const cktune_problem *problem,
                           const struct product *product, struct conv_arguments *arguments)
{
    const cktune_convolution *convolution = &problem->convolution;
    for (int i = 0; i < CKTUNE_MAX_RANK; i++) {
        int at = (int)convolution->rank - 1 - i;
        struct conv_axis *axis = &arguments->axis[i];
        *axis = (struct conv_axis){.filter = 1};
        if (at < 0)
            continue;
        axis->pixels = make_divisor(convolution_output(convolution, at));
        axis->taps[0] = make_divisor(convolution->filter[at]);
        axis->source = axis->input = (int)convolution->input[at];
        axis->pixel_step = axis->stride = (int)convolution->stride[at];
        axis->tap_step = axis->dilation = (int)convolution->dilation[at];
        axis->filter = (int)convolution->filter[at];
        axis->pad = (int)convolution->pad[at];
        axis->lowest = -axis->pad;
        if (instance->signature.operation == CKTUNE_CONV_BWD_DATA)
            walk_by_phases(axis);
    }
    arguments->tap_span = make_divisor(product->tap_span);
    arguments->channels = (int)product->channels;
    arguments->tap_pitch = (int)product->tap_pitch;
    arguments->group_in = (int)(convolution->in_channels / convolution->groups);
    arguments->groups = (int)convolution->groups;
    arguments->phases = (int)product->phases;
    arguments->images = (int)problem->batch;
    arguments->pieces = (int)product->pieces;
    arguments->image_pixels = (int)product->image_pixels;
    arguments->image_a = product->a.image;
    arguments->image_b = product->b.image;
    arguments->image_d = product->d.image;
}
