/* The registry of families, in the order in which the space is walked. It is alone in this file, so
 * that a test program can link a table of its own in its place. */
#include "src/instance/family.h"

extern const struct family portable_family, hopper_family, depthwise_family, few_rows_family;
extern const struct family depthwise_rows_family, depthwise_matrix_family;
extern const struct family vendor_family, custom_family;
extern const struct family weight_only_family, weight_only_hopper_family;
extern const struct family portable_attention_family, hopper_attention_family;
extern const struct family moe_family, moe_hopper_family, moe_few_rows_family;

const struct family *const families[] = {
    &portable_family,
    &hopper_family,
    &depthwise_family,
    &few_rows_family,
    &depthwise_rows_family,
    &depthwise_matrix_family,
    &vendor_family,
    &weight_only_family,
    &weight_only_hopper_family,
    &portable_attention_family,
    &hopper_attention_family,
    &moe_family,
    &moe_hopper_family,
    &moe_few_rows_family,
    &custom_family,
    NULL,
};
