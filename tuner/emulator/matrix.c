/* Matrix instructions whose operands are in registers: MFMA, WMMA and mma.sync. Each gathers the
 * wave's operands into plain matrices, multiplies them, and adds the product to the lanes' sums. */
#include "tuner/emulator/machine.h"

#include <math.h>

#define MOST_ELEMENTS 32 /* of one operand in a lane */
#define MOST_VALUES (MOST_LANES * MOST_ELEMENTS)
#define SCALE_DEPTH 32

/* The index in a matrix of (outer, inner) is outer * strides.outer + inner * strides.inner. The
 * outer axis is the one that goes by lane: A's rows, and B's and the product's columns. */
struct strides {
    int outer, inner;
};

/* AMD: lane l has outer index l % size. The groups of `size` lanes take the inner axis in turn,
 * `run` values at a time. */
static void lay_out_amd(struct lane_layout *layout, int lanes, int size, int inner, int run,
                        struct strides strides)
{
    int groups = lanes / size;
    layout->lanes = lanes;
    layout->elements = inner / groups;
    for (int lane = 0; lane < lanes; lane++)
        layout->lane_offsets[lane] =
            lane % size * strides.outer + lane / size * run * strides.inner;
    for (int i = 0; i < layout->elements; i++)
        layout->element_offsets[i] = (i / run * run * groups + i % run) * strides.inner;
}

/* NVIDIA: four lanes share an outer index, with a run each. A lane's next run is 8 further on the
 * outer axis, if there are 16, and then further on the inner one. */
static void lay_out_nvidia(struct lane_layout *layout, int outer, int inner, int run,
                           struct strides strides)
{
    int halves = outer / 8;
    layout->lanes = WARP_LANES;
    layout->elements = outer * inner / WARP_LANES;
    for (int lane = 0; lane < WARP_LANES; lane++)
        layout->lane_offsets[lane] = lane / 4 * strides.outer + lane % 4 * run * strides.inner;
    for (int i = 0; i < layout->elements; i++)
        layout->element_offsets[i] = i / run % halves * 8 * strides.outer +
                                     (i / run / halves * 4 * run + i % run) * strides.inner;
}

void lay_out_nvidia_sums(struct lane_layout *layout, int columns)
{
    lay_out_nvidia(layout, 16, columns, 2, (struct strides){columns, 1});
}

static void lay_out_operand(const struct machine *machine, const struct matrix_form *form,
                            struct lane_layout *layout, enum number_format format, int outer,
                            struct strides strides)
{
    int bits = number_bits(format);
    if (machine->set & SETS_NVIDIA) {
        lay_out_nvidia(layout, outer, form->depth, 32 / bits, strides);
    } else if (machine->set == SET_RDNA3) {
        lay_out_amd(layout, outer, outer, form->depth, form->depth, strides);
    } else {
        int run_bits = machine->set == SET_RDNA4 ? 64 : 128;
        int run = (int)smaller(form->depth * outer / machine->wave_lanes, run_bits / bits);
        lay_out_amd(layout, machine->wave_lanes, outer, form->depth, run, strides);
    }
}

static void adopt_form(struct machine *machine, const struct matrix_form *form)
{
    struct matrix_unit *unit = &machine->matrix_unit;
    bool eight_bit_float = form->a == NUMBER_FP8 || form->a == NUMBER_BF8;
    require_set(machine, form->sets, "this matrix instruction");
    if (machine->set == SET_AMPERE && eight_bit_float && !machine->has_fp8)
        require_set(machine, 0, "fp8 instructions");
    if (form->modifiers || form->a == NUMBER_OTHER || form->b == NUMBER_OTHER)
        machine_fault(machine, "this matrix instruction's format or modifiers are not emulated");

    unit->form = *form;
    lay_out_operand(machine, form, &unit->a, form->a, form->rows, (struct strides){form->depth, 1});
    lay_out_operand(machine, form, &unit->b, form->b, form->columns,
                    (struct strides){1, form->columns});
    int run = machine->set == SET_RDNA3 ? 1 : machine->set == SET_RDNA4 ? 8 : 4;
    if (machine->set & SETS_NVIDIA)
        lay_out_nvidia_sums(&unit->sums, form->columns);
    else
        lay_out_amd(&unit->sums, machine->wave_lanes, form->columns, form->rows, run,
                    (struct strides){1, form->columns});
}

static void gather(struct machine *machine, const struct lane_layout *layout,
                   enum number_format format, const void *const *registers, float *matrix)
{
    uint8_t packed[MOST_VALUES];
    float values[MOST_VALUES];
    size_t bytes = (size_t)(layout->elements * number_bits(format) / 8);
    for (int lane = 0; lane < layout->lanes; lane++)
        for (size_t word = 0; word < bytes; word += 4)
            memcpy(packed + (size_t)lane * bytes + word, (const uint8_t *)registers[lane] + word,
                   4);
    for (int lane = layout->lanes; lane < machine->wave_lanes; lane++)
        if (memcmp(registers[lane], registers[lane - layout->lanes], bytes) != 0)
            machine_fault(machine, "lanes %d and %d must give WMMA the same operands",
                          lane - layout->lanes, lane);

    numbers_widen(&machine->matrix_unit.numbers, format, packed, values,
                  (size_t)layout->lanes * (size_t)layout->elements);
    const float *value = values;
    for (int lane = 0; lane < layout->lanes; lane++) {
        float *start = matrix + layout->lane_offsets[lane];
        for (int i = 0; i < layout->elements; i++)
            start[layout->element_offsets[i]] = *value++;
    }
}

/* Lane l holds the scale of the 32 values from 32 (l / size) on, at outer index l % size. */
static void scale(float *matrix, int lane, int size, int e8m0, struct strides strides)
{
    if (e8m0 == UNIT_SCALE)
        return;
    float factor = e8m0 == 0xff ? NAN : ldexpf(1, e8m0 - UNIT_SCALE);
    for (int i = 0; i < SCALE_DEPTH; i++)
        matrix[lane % size * strides.outer + (lane / size * SCALE_DEPTH + i) * strides.inner] *=
            factor;
}

static void run_matrix(struct machine *machine, struct wave *wave, uint64_t lanes)
{
    (void)lanes;
    const struct matrix_unit *unit = &machine->matrix_unit;
    const struct matrix_form *form = ((struct matrix_call *)machine->lane->request)->form;
    if (memcmp(form, &unit->form, sizeof *form) != 0)
        adopt_form(machine, form);

    const struct matrix_call *calls[MOST_LANES];
    const void *a_registers[MOST_LANES], *b_registers[MOST_LANES];
    for (int lane = 0; lane < machine->wave_lanes; lane++) {
        calls[lane] = wave->lanes[lane].request;
        a_registers[lane] = calls[lane]->a;
        b_registers[lane] = calls[lane]->b;
    }
    float a[MOST_VALUES], b[MOST_VALUES], product[MOST_VALUES];
    gather(machine, &unit->a, form->a, a_registers, a);
    gather(machine, &unit->b, form->b, b_registers, b);
    for (int lane = 0; lane < machine->wave_lanes; lane++) {
        scale(a, lane, form->rows, calls[lane]->scale_a, (struct strides){form->depth, 1});
        scale(b, lane, form->columns, calls[lane]->scale_b, (struct strides){1, form->columns});
    }
    matrices_multiply(a, b, product, (size_t)form->rows, (size_t)form->columns,
                      (size_t)form->depth);
    for (int lane = 0; lane < machine->wave_lanes; lane++)
        sums_add(calls[lane]->sums, product + unit->sums.lane_offsets[lane],
                 unit->sums.element_offsets, unit->sums.elements, number_is_integer(form->a));
    machine->counters.matrix_instructions++;
    machine->counters.multiplies += (int64_t)form->rows * form->columns * form->depth;
}

void emulate_matrix(struct machine *machine, const struct site *site,
                    const struct matrix_call *call)
{
    static const struct meeting meeting = {"a matrix instruction", ALL_LANES, run_matrix};
    enter(machine, site);
    lane_meet(machine, &meeting, (void *)call);
}
