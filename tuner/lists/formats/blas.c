/* From column major to row major, and the flags that the two bench programs share. */
#include "tuner/lists/formats/blas.h"

#include "src/problem_shape.h"

struct blas_call blas_defaults(void)
{
    return (struct blas_call){.sizes = {128, 128, 128, CKTUNE_PACKED, CKTUNE_PACKED, CKTUNE_PACKED},
                              .batch = 1,
                              .strides = {CKTUNE_PACKED, CKTUNE_PACKED, CKTUNE_PACKED}};
}

static int64_t raise_leading(struct reading *reading, int64_t given, struct matrix_lines lines)
{
    if (given > 0 && given < lines.length && lines.count > 1)
        reading_note(reading, "a leading dimension that is too small is raised to packed");
    return given > lines.length ? given : lines.length;
}

static cktune_group swap_sizes(struct reading *reading, const cktune_problem *problem,
                               cktune_group given)
{
    int64_t m = given.n, n = given.m, k = given.k;
    return (cktune_group){m,
                          n,
                          k,
                          raise_leading(reading, given.ldb, matrix_lines(&problem->a, m, k)),
                          raise_leading(reading, given.lda, matrix_lines(&problem->b, k, n)),
                          raise_leading(reading, given.ldd, matrix_lines(&problem->d, m, n))};
}

static void raise_stride(struct reading *reading, cktune_operand *operand, int64_t rows,
                         int64_t columns)
{
    int64_t lines = matrix_lines(operand, rows, columns).count;
    if (operand->batch_stride == CKTUNE_PACKED || lines == 0 ||
        operand->batch_stride / lines >= operand->leading_dimension)
        return;
    operand->batch_stride = CKTUNE_PACKED;
    reading_note(reading,
                 "a batch stride is raised to packed, as the tool does without --any_stride");
}

static void set_batch(struct reading *reading, const struct blas_call *call,
                      cktune_problem *problem)
{
    cktune_problem normal;
    problem->operation = CKTUNE_BATCHED_GEMM;
    problem->batch = call->batch;
    problem->a.batch_stride = call->strides[BLAS_B];
    problem->b.batch_stride = call->strides[BLAS_A];
    problem->d.batch_stride = call->strides[BLAS_D];
    if (call->raise_strides) {
        raise_stride(reading, &problem->a, problem->m, problem->k);
        raise_stride(reading, &problem->b, problem->k, problem->n);
        raise_stride(reading, &problem->d, problem->m, problem->n);
    } else if (problem_normalize(problem, &normal) != CKTUNE_OK) {
        problem->d.batch_stride = CKTUNE_PACKED;
        reading_note(reading, "a batch stride under which the outputs overlap is raised to packed");
    }
}

cktune_status blas_add(struct reading *reading, const struct blas_call *call)
{
    if (call->types[BLAS_A] != call->types[BLAS_B])
        return other_operation("A and B of different types");
    if (call->batch == 0)
        return other_operation("an empty batch");
    cktune_problem problem = cktune_gemm(call->types[BLAS_A], 0, 0, 0);
    problem.d.type = call->types[BLAS_D];
    problem.a.layout = call->transposed[BLAS_B] ? CKTUNE_COLUMN_MAJOR : CKTUNE_ROW_MAJOR;
    problem.b.layout = call->transposed[BLAS_A] ? CKTUNE_COLUMN_MAJOR : CKTUNE_ROW_MAJOR;
    problem.bias = call->bias;
    problem.activation = call->activation;
    problem_set_scale(&problem, call->scale);
    if (call->groups) {
        if (call->batch > 1)
            return other_operation("groups of batches");
        for (int64_t i = 0; i < call->group_count; i++)
            call->groups[i] = swap_sizes(reading, &problem, call->groups[i]);
        problem.operation = CKTUNE_GROUPED_GEMM;
        problem.groups = call->groups;
        problem.group_count = call->group_count;
    } else {
        set_product(&problem, swap_sizes(reading, &problem, call->sizes));
        if (call->batch > 1)
            set_batch(reading, call, &problem);
    }
    return reading_add(reading, &problem, NULL, 1);
}

cktune_status read_transpose(const char *what, const char *text, bool *out)
{
    if (!text)
        return CKTUNE_OK;
    if (!*text || text[1] || !strchr("NTCntc", *text))
        return bad_row("%s is \"%.40s\", not N or T", what, text);
    *out = *text != 'N' && *text != 'n';
    return CKTUNE_OK;
}

cktune_status bench_read_flags(struct reading *reading, char *text, const char *tool,
                               const struct flag *table, size_t table_count, struct flags *flags)
{
    struct words words = words_of(text);
    words_take(&words);
    flags->count = 0;
    if (!words.word || !strchr("-$", *words.word))
        return CKTUNE_OK;
    TRY(flags_read(reading, &words, tool, table, table_count, flags));
    if (flags->count == 0)
        reading_restart_line(reading);
    if (flags->last[BENCH_YAML] || flags->last[BENCH_DATA]) {
        reading_note(reading,
                     "a line with --yaml or --data names no problem itself, and is skipped");
        flags->count = 0;
    }
    return CKTUNE_OK;
}

cktune_status bench_read_signature(struct reading *reading, const struct flags *flags,
                                   cktune_type precision, struct blas_call *call)
{
    TRY(flag_type(flags, BENCH_PRECISION, &precision));
    cktune_type types[] = {precision, precision, precision, precision};
    for (int i = 0; i < 4; i++) {
        const char *text = flags->last[BENCH_A_TYPE + i];
        const char *before = i > 0 ? flags->last[BENCH_A_TYPE + i - 1] : NULL;
        if (text && before && strcmp(text, before) == 0)
            types[i] = types[i - 1];
        else
            TRY(flag_type(flags, BENCH_A_TYPE + i, &types[i]));
    }
    call->types[BLAS_A] = types[0];
    call->types[BLAS_B] = types[1];
    call->types[BLAS_D] = types[3];
    if (flags->last[BENCH_C_TYPE] && types[2] != types[3])
        reading_note(reading, "--c_type is left out of the problem: in cktune C has D's type");
    const char *compute = flags->last[BENCH_COMPUTE_TYPE];
    if (compute && *compute == 'x')
        reading_note(reading, TF32_NOTE);
    else if (compute && (strstr(compute, "16") || *compute == 'h'))
        reading_note(reading,
                     "a 16-bit --compute_type is left out of the problem: cktune sums in fp32");

    for (int i = 0; i < 2; i++)
        TRY(read_transpose(flag_name(flags, BENCH_TRANSPOSE_A + i),
                           flags->last[BENCH_TRANSPOSE_A + i], &call->transposed[i]));
    TRY(flag_size(flags, BENCH_BATCH, &call->batch));
    return flag_size(flags, BENCH_BATCH_COUNT, &call->batch);
}

cktune_status bench_read_sizes(const struct flags *flags, bool output_is_d, struct blas_call *call)
{
    cktune_group *sizes = &call->sizes;
    int64_t *const places[] = {&sizes->m, &sizes->n, &sizes->k, &sizes->lda, &sizes->ldb};
    for (int i = BENCH_M; i <= BENCH_LDB; i++)
        TRY(flag_size(flags, i, places[i]));
    TRY(flag_size(flags, output_is_d ? BENCH_LDD : BENCH_LDC, &sizes->ldd));
    if (call->batch <= 1)
        return CKTUNE_OK;
    TRY(flag_size(flags, BENCH_STRIDE_A, &call->strides[BLAS_A]));
    TRY(flag_size(flags, BENCH_STRIDE_B, &call->strides[BLAS_B]));
    return flag_size(flags, output_is_d ? BENCH_STRIDE_D : BENCH_STRIDE_C, &call->strides[BLAS_D]);
}
