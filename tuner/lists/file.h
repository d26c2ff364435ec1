/* Reads one file, of any format or of several. */
#pragma once

#include "tuner/lists/reading.h"

/* Reports and counts the bad rows. Fails if the file cannot be read, passes a limit, or has no row
 * that is a problem or a bad try at one. */
cktune_status read_file(struct reading *reading, const char *path);
