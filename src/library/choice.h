/* The opaque part of a cktune_choice. */
#pragma once

#include <cktune/cktune.h>

/* Word 0 is the offer's address. Word 1 is this of it, which tells a choice from stray bytes.
 * Word 2 is the answer's source. */
#define CHOICE_SEAL(address) ((address) ^ UINT64_C(0x636b74756e652131))
