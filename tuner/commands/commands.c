/* The table of commands, in the order that help lists them. */
#include "tuner/commands/commands.h"

/* clang-format off */
const struct command *const commands[] = {
    /* Tuning */

    /* Problems */
    &problems_command,

    /* Kernels */
    &space_command,
    &describe_command,
    &compile_command,
    &devices_command,

    /* Checks */

    /* Databases */

    NULL,
};
/* clang-format on */
