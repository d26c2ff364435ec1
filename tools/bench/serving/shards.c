/* Makes up 100 shards with a million records in all. See tools/bench/merge. */
#include "tools/bench/serving/synthetic.h"
#include "tuner/commands/commands.h"

#include <limits.h>

enum { SHARDS = 100, PROBLEMS_EACH = 1000, RECORDS_EACH = 10 };

int main(int argc, char **argv)
{
    static struct palette palette;
    uint64_t records = 0;
    if (argc != 2) {
        notice("give the folder to write in");
        return EXIT_WRONG_CALL;
    }
    cktune_status status = palette_make(&palette);
    for (uint64_t shard = 0; shard < SHARDS && status == CKTUNE_OK; shard++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%s/shard-%02d.db", argv[1], (int)shard);
        status = synthetic_write(path, &palette, shard * PROBLEMS_EACH, PROBLEMS_EACH, RECORDS_EACH,
                                 &records);
    }
    if (status != CKTUNE_OK)
        return complain(EXIT_PARTLY_DONE);
    printf("%d shards with %llu records\n", SHARDS, (unsigned long long)records);
    return EXIT_DONE;
}
