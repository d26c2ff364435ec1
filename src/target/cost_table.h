/* The constants of the cost model: each one's name, its value on NVIDIA and on AMD, and its
 * meaning. Cycles are those of the architecture's published clock. Whoever includes this defines
 * COST.
 *
 * tools/bench/fit finds the values. NVIDIA's are fitted to kernels timed on an H200. AMD's are
 * fitted to the best times in aiter's tables for gfx950; those have no convolutions, so what only
 * convolutions pay is counted from the instructions. */

/* clang-format off */
COST(launch_us,              1.32,    4.38)    /* from the end of one kernel to the start of the next */
COST(pass_us,                0.491,   0.797)   /* that a small kernel before or after the main one adds */
COST(latency_us,             0.881,   1.13)    /* of a load from device memory, in a simple kernel */
COST(hit_us,                 0.247,   0.913)   /* of a step's loads from L2 */
COST(miss_us,                0.178,   0)       /* that those from device memory add */
COST(multicast_us,           0.138,   0)       /* that a cluster's shared loads add */
COST(queue_weight,           1.08,    0)       /* of that latency, that is added when all units ask */
COST(long_fetch_weight,      0.0297,  0)       /* and with long fetches */
COST(landing_cycles,         0.0146,  0)       /* that each byte of a step adds to it */
COST(first_load_share,       0.626,   0.885)   /* of it, that the first step waits */
COST(memory_share,           0.89,    0.744)   /* of the published bandwidth, that a kernel gets */
COST(write_weight,           1.18,    1.53)    /* of a byte written, beside one read */
COST(reread_weight,          2,       0.7)     /* of the bytes that outgrow the cache */
COST(sharing_weight,         0.152,   0)       /* that a byte adds if many blocks ask for it at once */
COST(split_weight,           0.0256,  0)       /* and if k is split */
COST(overfetch_weight,       0.29,    0)       /* and if it straddles, with long fetches */
COST(stored_straddle_weight, 0.7,     0)       /* that a byte of D adds if it straddles */
COST(idle_weight,            0.122,   0.254)   /* of the bandwidth that is lost with idle units */
COST(tail_weight,            0.19,    0)       /* and with a last wave that is not full */
COST(burst_weight,           0.00952, 0.158)   /* of stores that all blocks make at once */
COST(unit_bytes_per_cycle,   98.3,    79.8)    /* that a unit's threads load from L2 */
COST(chip_bytes_per_cycle,   89.5,    22.2)    /* that L2 sends each unit, when all ask */
COST(paired_weight,          0.499,   0)       /* that a load adds where units share a port */
COST(multicast_weight,       0.417,   1)       /* of a byte that another block of the cluster loads */
COST(straddle_weight,        0.307,   0.9)     /* that a line adds if it starts within a sector */
COST(sector_share,           0.487,   0.5)     /* of that, if only within a cache line */
COST(stored_sector_share,    0.102,   0)       /* the same for a line of D */
COST(gather_weight,          0.783,   0)       /* that a gathered byte adds */
COST(unequal_weight,         0.442,   0)       /* that tiles of unequal depth add */
COST(doubling_weight,        0.0806,  0)       /* and blocks that land beside another */
COST(odd_turn_weight,        1.08,    0)       /* and a last block that runs alone */
COST(matrix_share,           1.09,    0.819)   /* of the matrix instruction's published rate */
COST(narrow_weight,          1.31,    1.2)     /* of its time, for 8- and 4-bit types */
COST(block_scale_weight,     1.48,    2.1)     /* and with block scales */
COST(shared_weight,          1.48,    0.832)   /* of a cycle of shared memory, beside one of matrix work */
COST(step_cycles,            112,     137)     /* for a step's barriers */
COST(exposed_weight,         0.358,   0.988)   /* of the accesses that a pipeline does not hide */
COST(check_cycles,           0.0166,  0.0147)  /* for one thread's instruction on a load's address */
COST(gather_cycles,          16.3,    240)     /* for a wave to find a step's tap */
COST(operand_byte_cycles,    0.0246,  0.0435)  /* for a byte to be loaded straight as an operand */
COST(sum_cycles,             0.154,   0.0818)  /* for a sum to leave through a patch */
COST(run_cycles,             0.207,   0.658)   /* and for each access that it then takes part in */
COST(tile_cycles,            936,     162)     /* to find a tile */
COST(gather_tile_cycles,     367,     0)       /* and its pixels */
COST(activation_cycles,      0.131,   0.12)    /* for gelu or silu, of one value */
COST(join_weight,            0.541,   3.39)    /* of a byte of partial sums, beside one from device memory */
COST(part_us,                0.0336,  0.06)    /* for each part that a pass adds up */
COST(atomic_part_us,         0.0266,  0)       /* for each part that adds to the same sums by atomics */
COST(last_block_us,          3.79,    3.09)    /* for the fences and the count */
COST(repack_weight,          5.26,    2.2)     /* of a byte that is repacked */
COST(regroup_weight,         3.41,    2.2)     /* the same for a convolution that folds phases */
COST(transpose_weight,       2.82,    2.2)     /* the same for one that folds nothing */
COST(wgmma_share,            0.927,   0)       /* of wgmma's published rate */
COST(wgmma_shared_weight,    1.07,    0)       /* of a cycle of its reads from shared memory */
COST(promotion_weight,       1.22,    0)       /* of an fp8 step, beside its matrix work alone */
COST(producer_cycles,        175,     0)       /* for the producer's step */
COST(tap_weight,             1.08,    0)       /* of those, where it has a tap to find */
COST(line_cycles,            0.772,   0)       /* for TMA to load a line */
COST(straddle_cycles,        1.61,    0)       /* and one that straddles */
COST(part_line_cycles,       0.794,   0)       /* and one that is partly outside its tensor */
COST(edge_line_cycles,       0.781,   0)       /* and one that is wholly outside */
COST(empty_box_cycles,       1.44,    0)       /* and one in a box that is */
COST(plane_stall_cycles,     0.112,   0)       /* for a load from a plane, if shared memory leaves no L1 cache */
COST(tma_store_cycles,       0.0321,  0)       /* for a sum to leave by TMA */
COST(warp_store_cycles,      0.063,   0)       /* or by its warp, from the same chunks of shared memory */
COST(swapped_chunk_weight,   1.65,    0)       /* of either, with the operands swapped */
COST(lone_store_weight,      1.18,    0)       /* of a store through patches, by one warpgroup */
COST(swapped_store_weight,   0.904,   0)       /* and with the operands swapped */
COST(evict_share,            0.0318,  0)       /* of the traffic to device memory, that `evict` saves */
COST(single_tile_us,         0.136,   0)       /* that tiles=one saves */
COST(cluster_us,             0.199,   0)       /* to start a cluster */
COST(cluster_part_us,        0.0289,  0)       /* for each block of a cluster that splits k */
COST(cluster_join_weight,    12.8,    0)       /* of a byte that it reads, beside one from L2 */
COST(large_cluster_us,       0.481,   0)       /* to find room for clusters of over eight */
/* The prefilter's, counted in multiplications that a compute unit does in the same time. */
COST(rough_fetch,            60,      60)      /* to load an element of a tile */
COST(rough_step,             2e+05,   2e+05)   /* the least that a step takes */
COST(rough_store,            50,      50)      /* to store a sum */
COST(rough_tile,             4e+05,   4e+05)   /* to find a tile */
COST(rough_byte,             3.6,     3.6)     /* for a byte of device memory */
COST(rough_pass,             4e+06,   4e+06)   /* to start a repacking or a reduction pass */
COST(rough_join,             1.3e+03, 1.3e+03) /* to add up a partial sum of split-K */
/* clang-format on */
