/* The compile cache on disk: one file for each key. A damaged file is a miss, and a folder that
 * cannot be written only costs time. */
#pragma once

#include "tuner/compile/toolchain.h"

struct cache {
    char folder[PATH_MAX]; /* empty if the user has none */
};

void cache_open(struct cache *out);
bool cache_has(const struct cache *cache, XXH128_hash_t key);
bool cache_read(const struct cache *cache, XXH128_hash_t key, struct product *out);
bool cache_write(const struct cache *cache, XXH128_hash_t key, const struct product *product);
