/* What every AMD architecture shares. The includer sets WAVE_LANES and BUFFER_FORMAT. */
#pragma once

#include "arch/amd_native.h"

#ifndef CONVERTS_TO_BF16
#define CONVERTS_TO_BF16 0 /* from fp32, in one instruction */
#endif

template <typename T, int COUNT> using vector = T __attribute__((ext_vector_type(COUNT)));

/* Piece `index` of a value, as a T. */
template <typename T, typename WHOLE> DEVICE T piece_of(WHOLE whole, int index)
{
    struct pieces {
        T piece[sizeof(WHOLE) / sizeof(T)];
    };
    return __builtin_bit_cast(pieces, whole).piece[index];
}

DEVICE int lane_index()
{
    return (uint32)thread_index() % WAVE_LANES;
}

DEVICE int wave_index()
{
    return __builtin_amdgcn_readfirstlane((uint32)thread_index() / WAVE_LANES);
}

/* Marks a value as the same in all lanes. The compiler then keeps it in a scalar register, and
 * adds it once to each address register instead of once to each address. */
DEVICE uint32 uniform(uint32 value)
{
    return __builtin_amdgcn_readfirstlane(value);
}

DEVICE const char *uniform_pointer(const char *pointer)
{
    return (const char *)((uint64)uniform((uint64)pointer >> 32) << 32 | uniform((uint64)pointer));
}

/* The value that the lane `lane_index() ^ mask` passes. All lanes call it. */
DEVICE uint32 shuffle_xor(uint32 value, int mask)
{
    return __builtin_amdgcn_ds_bpermute(4 * (lane_index() ^ mask), value);
}

/* The value that lane 0 passes. */
DEVICE int first_lane(int value)
{
    return __builtin_amdgcn_readfirstlane(value);
}

/* Reads a constant table without waiting for direct loads, as an ordinary load would. The index
 * must be the same in all lanes. */
DEVICE int read_beside_copies(const int *table, uint32 index)
{
    return scalar_read(table + uniform(index));
}

/* Hides how an address in shared memory was computed. A pointer must stay in scalar registers. */
DEVICE uint32 computed_once(uint32 address)
{
    return base_address(address);
}

DEVICE const char *computed_once(const char *address)
{
    return address;
}

/* Whether the condition holds in any lane. All lanes call it. */
DEVICE bool in_any_lane(bool condition)
{
    return __builtin_amdgcn_ballot_w64(condition) != 0;
}

/* ---- Order ---- */

/* Orders reads and writes of shared memory in the block. Loads stay in flight across it. */
template <int BLOCK = THREADS> DEVICE void block_barrier()
{
    shared_memory_barrier();
}

/* The same among the lanes of a wave. */
DEVICE void wave_barrier()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

/* On CDNA the fence writes L2 back. Compilers drop the wait for that if no load or store is in
 * flight (LLVM issue 178316), so it is written here. */
DEVICE void release_to_device()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    if (WAVE_LANES == 64)
        __builtin_amdgcn_s_waitcnt(0x0F70);
}

DEVICE void acquire_from_device()
{
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
}

/* On these chips a kernel starts only after the previous one has ended, so these do nothing. */
DEVICE void await_inputs(bool = true)
{
}

DEVICE void prefetch_input(const char *)
{
}

DEVICE void prefetch_input(const char *, int)
{
}

/* ---- The compiler's schedule ---- */

template <int LEVEL> DEVICE void set_priority()
{
    __builtin_amdgcn_s_setprio(LEVEL);
}

/* No instruction moves across this. Without it, loads sink to just before their use. */
DEVICE void schedule_fence()
{
    __builtin_amdgcn_sched_barrier(0);
}

template <int KIND, int COUNT, int MULTIPLIES_EACH> DEVICE void schedule_between_multiplies()
{
    UNROLL
    for (int i = 0; i < COUNT; i++) {
        __builtin_amdgcn_sched_group_barrier(KIND, 1, 0);
        __builtin_amdgcn_sched_group_barrier(0x008, MULTIPLIES_EACH, 0);
    }
}

/* Ends a scheduling region, and spreads REFILLS pairs evenly between its matrix instructions: a
 * write of shared memory, and the load into the registers that it has freed. */
template <int MULTIPLIES, int REFILLS> DEVICE void interleave_refills()
{
    UNROLL
    for (int i = 0; i < REFILLS; i++) {
        __builtin_amdgcn_sched_group_barrier(0x200, 1, 0);
        schedule_between_multiplies<0x020, 1, MULTIPLIES / MAX(REFILLS, 1)>();
    }
    schedule_fence();
}

/* Ends a scheduling region, and spreads its memory accesses evenly between its matrix
 * instructions. */
template <int MULTIPLIES, int READS, int LOADS> DEVICE void interleave()
{
    constexpr int ACCESSES = READS + LOADS;
    constexpr int EACH = MULTIPLIES > ACCESSES && ACCESSES > 0 ? MULTIPLIES / ACCESSES : 1;
    if constexpr (ACCESSES <= 2 * MULTIPLIES) {
        schedule_between_multiplies<0x100, READS, EACH>();
        schedule_between_multiplies<0x020, LOADS, EACH>();
    }
    schedule_fence();
}

/* Ends a scheduling region, and orders it in rounds: MULTIPLIES matrix instructions, each followed
 * by EACH vector instructions, and then READS reads of shared memory. */
template <int ROUNDS, int MULTIPLIES, int READS, int EACH> DEVICE void interleave_arithmetic()
{
    UNROLL
    for (int i = 1; i <= ROUNDS * MULTIPLIES; i++) {
        __builtin_amdgcn_sched_group_barrier(0x008, 1, 0);
        __builtin_amdgcn_sched_group_barrier(0x402, EACH, 0);
        if (i % MULTIPLIES == 0)
            __builtin_amdgcn_sched_group_barrier(0x100, READS, 0);
    }
    schedule_fence();
}

/* ---- Buffers: a base that is the same in all lanes, and offsets under 2 GiB ---- */

constexpr uint32 BUFFER_BYTES = 0x80000000; /* as an offset, it masks the lane */

/* If a compiler leaves the size in a vector register, each load becomes a waterfall loop. */
DEVICE uint32 buffer_size(bool live)
{
    return uniform(live ? BUFFER_BYTES : 0);
}

/* Masks the lane's access at `offset` unless `mask` has the single `bit`. The result is the
 * access's `valid`. Here it is done in the offset, by two vector instructions where a select takes
 * three. */
DEVICE bool mask_by_bit(uint32 &offset, uint32 mask, uint32 bit)
{
    offset |= ~mask << __builtin_clz(bit) & BUFFER_BYTES;
    return true;
}

/* Gives zeros, and touches no memory, unless the buffer is `live` and the lane `valid`. `live` must
 * be the same in all lanes. */
template <int BYTES>
DEVICE packet<BYTES> buffer_load(const char *base, bool live, uint32 offset, bool valid)
{
    const auto resource =
        __builtin_amdgcn_make_buffer_rsrc((void *)base, 0, buffer_size(live), BUFFER_FORMAT);
    offset = valid ? offset : BUFFER_BYTES;
    if constexpr (BYTES == 16)
        return __builtin_bit_cast(packet<16>,
                                  __builtin_amdgcn_raw_buffer_load_b128(resource, offset, 0, 0));
    else if constexpr (BYTES == 8)
        return __builtin_bit_cast(packet<8>,
                                  __builtin_amdgcn_raw_buffer_load_b64(resource, offset, 0, 0));
    else if constexpr (BYTES == 4)
        return {{(uint32)__builtin_amdgcn_raw_buffer_load_b32(resource, offset, 0, 0)}};
    else if constexpr (BYTES == 2)
        return {{(uint16)__builtin_amdgcn_raw_buffer_load_b16(resource, offset, 0, 0)}};
    else
        return {{(uint8)__builtin_amdgcn_raw_buffer_load_b8(resource, offset, 0, 0)}};
}

/* Leaves loaded words in the load's registers up to here. Otherwise the compiler may move them to
 * where they are next needed right behind the load, and wait for it there. */
template <int BYTES> DEVICE void pin_loaded(packet<BYTES> &loaded)
{
    if constexpr (BYTES > 4) {
        auto words = __builtin_bit_cast(vector<uint32, BYTES / 4>, loaded);
        pin_sums(words);
        loaded = __builtin_bit_cast(packet<BYTES>, words);
    } else if constexpr (BYTES == 2) {
        uint16 half = loaded.word[0];
        pin_sums(half);
        loaded.word[0] = half;
    } else {
        pin_sums(loaded.word[0]);
    }
}

/* Fragments loaded from device memory: a lane loads what it would have read from shared memory. */
template <typename MATRIX> struct global_fragments {
    static constexpr int SLICES = 1, PARTS = MATRIX::READS;
    packet<16> part[PARTS];

    DEVICE int row(int lane, int)
    {
        return MATRIX::template read_row<true>(lane);
    }

    DEVICE int chunk(int lane, int index)
    {
        return MATRIX::template read_chunk<true>(lane, index);
    }

    template <bool IS_A> MEMBER typename MATRIX::fragment fragment(int) const
    {
        return __builtin_bit_cast(typename MATRIX::fragment, *this);
    }
};

/* ---- Arithmetic ---- */

/* Result byte i is byte (selector >> 4i) & 7 of high:low. */
DEVICE uint32 pick_bytes(uint32 low, uint32 high, uint32 selector)
{
    selector = (selector & 0x00FF) | (selector & 0xFF00) << 8;
    return __builtin_amdgcn_perm(high, low, (selector | selector << 4) & 0x07070707);
}

/* The two bytes in one half of a word, each sign-extended to 16 bits. */
DEVICE uint32 sign_extend_pair(uint32 word, int half)
{
    /* Selectors 8 to 11 repeat the sign of bytes 1, 3, 5 and 7. */
    return __builtin_amdgcn_perm(word << 8, word, half ? 0x09030B02 : 0x08010A00);
}

DEVICE uint32 float_bits(float value)
{
    return __builtin_bit_cast(uint32, value);
}

DEVICE float bits_float(uint32 bits)
{
    return __builtin_bit_cast(float, bits);
}

DEVICE float multiply_add(float a, float b, float c)
{
    return __builtin_fmaf(a, b, c);
}

/* Ignores a NaN. */
DEVICE float maximum(float a, float b)
{
    return __builtin_fmaxf(a, b);
}

DEVICE float power_of_two(float exponent)
{
    return __builtin_amdgcn_exp2f(exponent);
}

DEVICE float reciprocal(float value)
{
    return __builtin_amdgcn_rcpf(value);
}

DEVICE uint32 pack_fp16(float low, float high)
{
    return __builtin_bit_cast(uint32, vector<_Float16, 2>{(_Float16)low, (_Float16)high});
}

DEVICE uint32 pack_bf16(float low, float high)
{
    return __builtin_bit_cast(uint32, vector<__bf16, 2>{(__bf16)low, (__bf16)high});
}

DEVICE float unpack_fp16(uint32 bits)
{
    return __builtin_bit_cast(_Float16, (uint16)bits);
}

/* a * b + c on both halves, which are fp16 or bf16. Subnormal numbers are kept. These chips have no
 * such instruction for bf16, so that goes through fp32. Most must also round in software, which
 * is cheaper for an exact result of at most 8 significant bits, or of 16 and below 2^111. */
template <element_type TYPE, int RESULT_BITS = 24>
DEVICE uint32 multiply_add_pairs(uint32 a, uint32 b, uint32 c)
{
    typedef vector<_Float16, 2> halves;
    const auto widen = [](uint32 pair) __attribute__((always_inline))
    {
        return __builtin_bit_cast(vector<float, 2>,
                                  vector<uint32, 2>{pair << 16, pair & 0xFFFF0000});
    };
    if constexpr (TYPE == TYPE_FP16)
        return __builtin_bit_cast(uint32, __builtin_elementwise_fma(piece_of<halves>(a, 0),
                                                                    piece_of<halves>(b, 0),
                                                                    piece_of<halves>(c, 0)));
    vector<float, 2> result = __builtin_elementwise_fma(widen(a), widen(b), widen(c));
    if (RESULT_BITS > 16 || CONVERTS_TO_BF16)
        return pack_bf16(result[0], result[1]);
    if (RESULT_BITS > 8) /* adding 2^16 times itself leaves it 8 bits, rounded to even */
        result = __builtin_elementwise_fma(result, (vector<float, 2>)-65536.0f, result * 65537.0f);
    return float_bits(result[0]) >> 16 | (float_bits(result[1]) & 0xFFFF0000);
}

DEVICE uint32 mask_and_set(uint32 value, uint32 mask, uint32 bits)
{
    return (value & mask) | bits;
}

DEVICE uint32 spread_half(uint32 pair, int half)
{
    return (pair >> 16 * half & 0xFFFF) * 0x10001;
}
