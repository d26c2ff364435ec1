/* The table of formats. */
#include "tuner/lists/format.h"

extern const struct list_format cktune_format;

const struct list_format *const list_formats[] = {
    &cktune_format,
    NULL,
};
