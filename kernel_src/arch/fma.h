/* fp32 on 32 lanes with no matrix instruction: each lane multiplies one row of A by one column of
 * B. Lanes that share a row read the same address, which costs one access. */
#pragma once

struct fma_matrix {
    static constexpr int M = 8, N = 4, READS = 1, SUMS = 1, RUN = 1;
    static constexpr int SLICE_BYTES = 16, INSTRUCTIONS = 0;
    typedef float sums[1];
    typedef packet<16> fragment;

    template <bool IS_A> DEVICE int read_row(int lane)
    {
        return IS_A ? sum_row(lane, 0) : sum_column(lane, 0);
    }

    template <bool IS_A> DEVICE int read_chunk(int, int)
    {
        return 0;
    }

    DEVICE packet<16> read(uint32 address)
    {
        return shared_read<16>(address);
    }

    DEVICE int sum_row(int lane, int)
    {
        return lane / 2 % 8;
    }

    DEVICE int sum_column(int lane, int)
    {
        return lane % 2 + lane / 16 * 2;
    }

    DEVICE void multiply(sums &sum, fragment a, fragment b)
    {
        UNROLL
        for (int i = 0; i < 4; i++)
            sum[0] = multiply_add(bits_float(a.word[i]), bits_float(b.word[i]), sum[0]);
    }
};
