/* What the libFuzzer targets share. */
#pragma once

#include "db/status.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

#define require(condition)                                                                     \
    do {                                                                                       \
        if (!(condition)) {                                                                    \
            (void)fprintf(stderr, "%s:%d: not %s; the last message: %s\n", __FILE__, __LINE__, \
                          #condition, cktune_message());                                       \
            abort();                                                                           \
        }                                                                                      \
    } while (0)
