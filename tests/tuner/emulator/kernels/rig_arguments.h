/* What every small kernel takes. The host and the kernels both include this. */
#pragma once

#define RIG_THREADS 128
#define RIG_BYTES 65536 /* of each buffer */

struct rig_arguments {
    __attribute__((aligned(64))) char map[128];
    char *in, *out;
    int planted; /* whether to break the rule */
    int value[8];
};

/* One lane's registers for a matrix instruction. */
struct lane_registers {
    unsigned char a[32], b[32];
    unsigned sums[16];
    unsigned scale_a, scale_b, unused[2];
};
