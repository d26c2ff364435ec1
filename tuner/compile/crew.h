/* The workers of one thread. They stay alive between jobs, one for each compiler. */
#pragma once

#include "tuner/compile/job.h"

struct crew {
    struct crew_member {
        struct toolchain toolchain;
        struct worker worker;
        int jobs_done;
    } members[3];
};

/* Fills in job->product. */
void crew_run(struct crew *crew, const struct source_tree *tree, struct job *job,
              const atomic_bool *stop);
void crew_stop(struct crew *crew);
