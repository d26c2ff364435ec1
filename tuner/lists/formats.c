/* The table of formats. */
#include "tuner/lists/format.h"

extern const struct list_format aiter_format, ck_conv_format, ckprofiler_format, cktune_format,
    hipblaslt_format, miopen_format, rocblas_format, tunableop_format;

/* clang-format off */
const struct list_format *const list_formats[] = {
    &hipblaslt_format,
    &miopen_format,
    &rocblas_format,
    &tunableop_format,
    &ckprofiler_format,
    &ck_conv_format,
    &aiter_format,
    &cktune_format,
    NULL,
};
/* clang-format on */
