/* Reads one file, of any format or of several. */
#pragma once

#include "tuner/lists/reading.h"

/* Reports and counts the bad rows. Fails if the file cannot be read, passes a limit, or is of no
 * known format; with CKTUNE_ERROR_NOT_FOUND if it is of one, and has no problem and no bad row. */
cktune_status read_file(struct reading *reading, const char *path);
