/* The self-test's problems. A new operation, type or family joins the self-test with a row here. */
#include "src/util/numbers.h"
#include "tuner/compile/files.h"
#include "tuner/selftest/selftest.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define GEMM "op,dtype,layout,scale,epilogue,batch,m,n,k"
#define PACKED "op,dtype,weight_dtype,scale,zero_points,m,n,k"
#define CONV "op,dtype,layout,batch,groups,in_channels,out_channels,input,filter,stride,pad"
#define MOE "op,dtype,weight_dtype,quantize,scale,tokens,hidden,intermediate,experts,top_k"
#define ATTENTION "op,dtype,kv_dtype,batch,heads,kv_heads,queries,keys,head_size,mask,page"

/* Each row is a list of one problem. One that no family of the chip takes is skipped. The short
 * form runs in the emulator too, so its problems are small. */
/* clang-format off */
static const struct selftest_problem {
    int uses;
    const char *header, *cells;
} rows[] = {
    {USE_BRIEF | USE_VERIFY | USE_TUNE, GEMM, "gemm,bf16,rcr,,,,9,16,64"},
    {USE_BRIEF | USE_VERIFY, GEMM, "gemm,int8,rcr,,,,40,48,128"},
    {USE_BRIEF | USE_VERIFY, CONV, "conv_fwd,fp16,nhwc,1,16,16,16,8x8,3,1,1"},

    {USE_VERIFY, GEMM, "gemm,bf16,rcr,,,,1024,1536,4096"},
    {USE_VERIFY, GEMM, "gemm,bf16,rcr,,,,16,1280,8192"},
    {USE_VERIFY, GEMM, "gemm,bf16,crr,,,,4096,5120,512"},
    {USE_VERIFY, GEMM, "gemm,fp16,rrr,,bias+gelu,,257,129,523"},
    {USE_VERIFY, GEMM, "gemm,fp16,rcr,,,,8,1024,2048"},
    {USE_VERIFY, GEMM, "gemm,fp32,ccr,,,,200,328,1024"},
    {USE_VERIFY, GEMM, "gemm,int8,rcr,,,,24,1024,2048"},
    {USE_VERIFY, GEMM, "gemm,fp8,rcr,row,,,32,1280,2048"},
    {USE_VERIFY, GEMM, "gemm,fp8,rcr,block,,,300,1024,2048"},
    {USE_VERIFY, GEMM, "gemm,bf8,rcr,tensor,,,16,512,1024"},
    {USE_VERIFY, GEMM, "gemm,fp8,rcr,mx,,,256,512,1024"},
    {USE_VERIFY, GEMM, "gemm,fp4,rcr,mx,,,32,512,2048"},
    {USE_VERIFY, GEMM, "gemm,fp4,rcr,mx,,,4096,4096,512"},
    {USE_VERIFY, PACKED, "gemm,bf16,int4,group128,1,24,1024,2048"},
    {USE_VERIFY, GEMM, "batched_gemm,fp16,rcr,,,12,200,200,64"},
    {USE_VERIFY, GEMM, "grouped_gemm,bf16,rcr,,,,3|0|170|9,512,1024"},
    {USE_VERIFY, CONV, "conv_fwd,fp16,nhwc,4,1,64,96,28x28,3,1,1"},
    {USE_VERIFY, CONV, "conv_fwd,bf16,nchw,2,1,3,64,64x64,7,2,3"},
    {USE_VERIFY, CONV, "conv_bwd_data,bf16,nhwc,4,2,64,128,28x28,3,2,1"},
    {USE_VERIFY, CONV, "conv_bwd_weight,fp16,nhwc,8,1,64,64,28x28,3,1,1"},
    {USE_VERIFY, CONV, "conv_bwd_data,fp32,nhwc,4,96,96,96,28x28,3,1,1"},
    {USE_VERIFY, CONV, "conv_bwd_weight,bf16,nhwc,4,96,96,96,28x28,3,1,1"},
    {USE_VERIFY, CONV, "conv_fwd,fp16,nchw,4,32,32,32,32x32,31,1,15"},

    {USE_VERIFY, ATTENTION, "attention,bf16,bf16,2,8,2,700,900,128,causal,0"},
    {USE_VERIFY, ATTENTION, "attention,fp16,fp8,4,16,2,1,3000,64,causal,16"},
    {USE_VERIFY, MOE, "moe,bf16,,,,700,1024,384,16,4"},
    {USE_VERIFY, MOE, "moe,bf16,fp8,fp8,block,200,1024,256,16,2"},
    {USE_VERIFY, MOE, "moe,bf16,fp4,fp4,mx,40,1024,256,16,2"},
    {USE_VERIFY, MOE, "moe,fp16,int4,,group32,3,1024,256,16,4"},
    {USE_VERIFY, MOE, "moe,bf16,fp8,fp8,block,1,1024,256,32,4"},
    {USE_TUNE, MOE, "moe,bf16,,,,16,2048,768,32,8"},
    {USE_TUNE, ATTENTION, "attention,bf16,bf16,1,32,8,2048,2048,128,causal,0"},
    {USE_TUNE, GEMM, "gemm,bf16,rcr,,,,1,8192,8192"},
    {USE_TUNE, GEMM, "gemm,bf16,rcr,,,,32,1280,8192"},
    {USE_TUNE, GEMM, "gemm,bf16,rcr,,,,256,7168,8192"},
    {USE_TUNE, GEMM, "gemm,bf16,rcr,,,,4096,4096,4096"},
    {USE_TUNE, GEMM, "gemm,fp16,rrr,,,,2048,4096,1024"},
    {USE_TUNE, GEMM, "gemm,fp8,rcr,row,,,4096,4096,4096"},
    {USE_TUNE, GEMM, "gemm,int8,rcr,,,,64,8192,1024"},
    {USE_TUNE, GEMM, "batched_gemm,fp16,rcr,,,64,512,512,64"},
    {USE_TUNE, CONV, "conv_fwd,fp16,nhwc,32,1,128,128,28x28,3,1,1"},
    {USE_TUNE, CONV, "conv_bwd_weight,fp16,nhwc,32,1,128,128,28x28,3,1,1"},
    {USE_TUNE, CONV, "conv_fwd,fp16,nhwc,32,144,144,144,56x56,3,1,1"},
};
/* clang-format on */

static cktune_status read_row(const char *folder, const struct selftest_problem *row,
                              struct problem_list *out)
{
    char path[PATH_MAX + 16];
    char text[REPORT_LINE_BYTES];
    (void)snprintf(path, sizeof path, "%s/list.csv", folder);
    (void)snprintf(text, sizeof text, "%s\n%s\n", row->header, row->cells);
    if (!write_in_place(path, text, strlen(text)))
        return failure(CKTUNE_ERROR_SYSTEM, "cannot write %s: %s", path, strerror(errno));
    return list_read((const char *[]){path}, 1, &(struct list_options){0}, out);
}

cktune_status selftest_read_problems(struct selftest *selftest, enum selftest_use use)
{
    struct problem_list *list = &selftest->workload.list;
    int wanted = (int)use | (selftest->brief ? USE_BRIEF : 0);
    list_free(list);
    *list = (struct problem_list){calloc(COUNT_OF(rows), sizeof *list->items)};
    if (!list->items)
        return out_of_memory();
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if ((rows[i].uses & wanted) != wanted)
            continue;
        struct problem_list one;
        TRY(read_row(selftest->folder, &rows[i], &one));
        struct listed_problem *item = &list->items[list->count++];
        *item = one.items[0]; /* with all that it owns */
        free(one.items);
        item->file = NULL;
        item->line = (int64_t)i;
        architecture_adopt_dialect(selftest->workload.target.architecture, &item->problem);
    }
    return CKTUNE_OK;
}

void selftest_add_command(const struct selftest *selftest, const struct listed_problem *item,
                          const char *command, struct text *text)
{
    const struct selftest_problem *row = &rows[item->line];
    const struct workload *workload = &selftest->workload;
    text_add(text,
             "printf '%s\\n%s\\n' | cktune %s --problems - --arch %s --compute-units %d --seed "
             "%" PRId64 "%s",
             row->header, row->cells, command, workload->target.architecture->name,
             workload->target.compute_units, selftest->options->seed,
             workload->gpu_count > 0 ? " --require-gpu" : "");
}
