/* One process's share of a list that several tune. */
#pragma once

#include "tuner/lists/lists.h"

struct shard {
    int64_t index, count;
    int64_t turn; /* its number among the processes on its machine, where a launcher gives one */
};

/* Reads --shard's value: "I/N", "auto" for what Slurm or MPI says, or NULL for the whole list. */
cktune_status shard_read(const char *text, struct shard *out);

/* Sets `mine` for each of the shard's problems. The shares take about equally long to tune, and
 * depend only on the set of problems, not on their order or on the machine. */
cktune_status shard_choose(const struct shard *shard, const struct problem_list *list, bool *mine);

/* "tuned.db" becomes "tuned.3-of-8.db". The caller frees it; NULL if memory is short. */
char *shard_path(const struct shard *shard, const char *path);
