/* The constants of the cost model, of which each architecture has a set. tools/bench/fit finds
 * them from measurements. Cycles are those of the architecture's published clock. */
#pragma once

/* clang-format off */
#define EACH_COST(cost)                                                                            \
    cost(launch_us)               /* from the end of one kernel to the start of the next */        \
    cost(pass_us)                 /* that a small kernel before or after the main one adds */      \
    cost(latency_us)              /* of a load from device memory */                               \
    cost(memory_share)            /* of the published bandwidth, that a kernel gets */             \
    cost(write_weight)            /* of a byte written, beside one read */                         \
    cost(reread_weight)           /* of the bytes that outgrow the cache */                        \
    cost(idle_weight)             /* of the bandwidth that is lost with idle units */              \
    cost(burst_weight)            /* of stores that all blocks make at once */                     \
    cost(unit_bytes_per_cycle)    /* from L2 to one unit, when few ask */                          \
    cost(chip_bytes_per_cycle)    /* and to each unit, when all do */                              \
    cost(multicast_weight)        /* of a byte that another block of the cluster loads */          \
    cost(lesser_multicast_weight) /* the same in the smaller operand */                            \
    cost(straddle_weight)         /* that a line adds if it starts within a cache line */          \
    cost(matrix_share)            /* of the matrix instruction's published rate */                 \
    cost(narrow_weight)           /* of its time, for 8- and 4-bit types */                        \
    cost(block_scale_weight)      /* and with block scales */                                      \
    cost(shared_weight)           /* of a cycle of shared memory, beside one of matrix work */     \
    cost(step_cycles)             /* for a step's barriers */                                      \
    cost(exposed_weight)          /* of the accesses that a pipeline does not hide */              \
    cost(check_cycles)            /* for one thread's address arithmetic on one load */            \
    cost(gather_cycles)           /* for a wave to find a step's tap */                            \
    cost(register_line_cycles)    /* for a line of 128 bytes to be loaded as operands */           \
    cost(sum_cycles)              /* for a sum to leave through a patch */                         \
    cost(run_cycles)              /* and for each access that it then takes part in */             \
    cost(tile_cycles)             /* to find a tile */                                             \
    cost(activation_cycles)       /* for gelu or silu, of one value */                             \
    cost(join_weight)             /* of a byte of partial sums, beside one from device memory */   \
    cost(last_block_us)           /* for the fences and the count */                               \
    cost(repack_weight)           /* of a byte that is repacked */                                 \
    cost(wgmma_share)             /* of wgmma's published rate */                                  \
    cost(promotion_weight)        /* of an fp8 step, beside its matrix work alone */               \
    cost(wgmma_step_cycles)       /* for a step's mbarriers */                                     \
    cost(tma_store_cycles)        /* for a sum to leave by TMA */                                  \
    cost(part_line_cycles)        /* for TMA to load a line that is partly outside its tensor */   \
    cost(edge_line_cycles)        /* and one that is wholly outside */                             \
    cost(line_cycles)             /* and any line */                                               \
    cost(hint_us)                 /* for one step of hints to L2 */                                \
    cost(hint_share)              /* of the ring, that is best hinted */                           \
    cost(crowding_us)             /* if the next kernel has no room to set itself up */            \
    cost(ring_weight)             /* of a step, over the square of the stages ahead */             \
    cost(cluster_us)              /* to start a cluster */                                         \
    cost(cluster_join_us)         /* for the barriers around a cluster's sum */                    \
    cost(cluster_join_weight)     /* of a byte that it reads, beside one from L2 */
/* clang-format on */

struct costs {
#define COST_FIELD(name) double name;
    EACH_COST(COST_FIELD)
#undef COST_FIELD
};

/* Fitted to kernels timed on an H100; to the best times in aiter's tables for gfx950, which have no
 * convolutions: what only those pay is counted from the instructions. */
extern const struct costs hopper_costs, cdna_costs;
