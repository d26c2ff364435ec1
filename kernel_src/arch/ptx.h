/* NVIDIA, from sm_80: the keywords, and one function for each PTX instruction that the kernels
 * use. The emulator replaces this file.
 *
 * Shared memory is addressed by byte. Every access is aligned to its size. */
#pragma once

#include "arch/base.h"

#define DEVICE static __device__ __forceinline__
#define MEMBER __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

/* Opens a kernel whose one parameter is called `arguments`. */
#define KERNEL(name, type, threads, blocks_per_unit)                       \
    extern "C" __global__ void __launch_bounds__(threads, blocks_per_unit) \
        name(const __grid_constant__ type arguments)

/* Once in a kernel: `name` is the address of its shared memory, aligned to 1024. The launch must
 * give at least `bytes` of dynamic shared memory. */
#define SHARED_MEMORY(name, bytes)                           \
    extern __shared__ __align__(1024) char dynamic_shared[]; \
    const uint32 name = (uint32)__cvta_generic_to_shared(dynamic_shared)

DEVICE int thread_index()
{
    return threadIdx.x;
}

DEVICE int block_index()
{
    return blockIdx.x;
}

/* ---- Memory ---- */

template <int BYTES> DEVICE packet<BYTES> shared_read(uint32 address)
{
    packet<BYTES> value;
    uint32 *w = value.word;
    if constexpr (BYTES == 16)
        asm volatile("ld.shared.v4.b32 {%0,%1,%2,%3}, [%4];"
                     : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                     : "r"(address));
    else if constexpr (BYTES == 8)
        asm volatile("ld.shared.v2.b32 {%0,%1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "r"(address));
    else if constexpr (BYTES == 4)
        asm volatile("ld.shared.b32 %0, [%1];" : "=r"(w[0]) : "r"(address));
    else if constexpr (BYTES == 2)
        asm volatile("ld.shared.u16 %0, [%1];" : "=r"(w[0]) : "r"(address));
    else
        asm volatile("ld.shared.u8 %0, [%1];" : "=r"(w[0]) : "r"(address));
    return value;
}

template <int BYTES> DEVICE void shared_write(uint32 address, packet<BYTES> value)
{
    const uint32 *w = value.word;
    if constexpr (BYTES == 16)
        asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};" ::"r"(address), "r"(w[0]), "r"(w[1]),
                     "r"(w[2]), "r"(w[3]));
    else if constexpr (BYTES == 8)
        asm volatile("st.shared.v2.b32 [%0], {%1,%2};" ::"r"(address), "r"(w[0]), "r"(w[1]));
    else if constexpr (BYTES == 4)
        asm volatile("st.shared.b32 [%0], %1;" ::"r"(address), "r"(w[0]));
    else if constexpr (BYTES == 2)
        asm volatile("st.shared.u16 [%0], %1;" ::"r"(address), "r"(w[0]));
    else
        asm volatile("st.shared.u8 [%0], %1;" ::"r"(address), "r"(w[0]));
}

template <int BYTES> DEVICE packet<BYTES> global_read(const void *from)
{
    packet<BYTES> value;
    uint32 *w = value.word;
    if constexpr (BYTES == 16)
        asm volatile("ld.global.v4.b32 {%0,%1,%2,%3}, [%4];"
                     : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                     : "l"(from));
    else if constexpr (BYTES == 8)
        asm volatile("ld.global.v2.b32 {%0,%1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(from));
    else if constexpr (BYTES == 4)
        asm volatile("ld.global.b32 %0, [%1];" : "=r"(w[0]) : "l"(from));
    else if constexpr (BYTES == 2)
        asm volatile("ld.global.u16 %0, [%1];" : "=r"(w[0]) : "l"(from));
    else
        asm volatile("ld.global.u8 %0, [%1];" : "=r"(w[0]) : "l"(from));
    return value;
}

template <int BYTES> DEVICE void global_write(void *to, packet<BYTES> value)
{
    const uint32 *w = value.word;
    if constexpr (BYTES == 16)
        asm volatile("st.global.v4.b32 [%0], {%1,%2,%3,%4};" ::"l"(to), "r"(w[0]), "r"(w[1]),
                     "r"(w[2]), "r"(w[3]));
    else if constexpr (BYTES == 8)
        asm volatile("st.global.v2.b32 [%0], {%1,%2};" ::"l"(to), "r"(w[0]), "r"(w[1]));
    else if constexpr (BYTES == 4)
        asm volatile("st.global.b32 [%0], %1;" ::"l"(to), "r"(w[0]));
    else if constexpr (BYTES == 2)
        asm volatile("st.global.u16 [%0], %1;" ::"l"(to), "r"(w[0]));
    else
        asm volatile("st.global.u8 [%0], %1;" ::"l"(to), "r"(w[0]));
}

/* The emulator holds an offset that is `used` to the limit on a tensor's bytes. */
DEVICE const char *offset_by(const char *base, uint32 offset, bool used)
{
    return base + offset;
}

/* Hides how an address was computed. The compiler would compute it again in each step of a loop. */
DEVICE const char *computed_once(const char *address)
{
    asm("" : "+l"(address));
    return address;
}

DEVICE uint32 computed_once(uint32 address)
{
    asm("" : "+r"(address));
    return address;
}

/* Relaxed, at device scope. Returns the value before. */
DEVICE int atomic_add(int *counter, int amount)
{
    int before;
    asm volatile("atom.relaxed.gpu.global.add.s32 %0, [%1], %2;"
                 : "=r"(before)
                 : "l"(counter), "r"(amount)
                 : "memory");
    return before;
}

DEVICE void atomic_add_float(float *sum, float amount)
{
    asm volatile("red.relaxed.gpu.global.add.f32 [%0], %1;" ::"l"(sum), "f"(amount) : "memory");
}

/* Copies 16 bytes to shared memory, or zeros without reading `from` if not `valid`. */
DEVICE void cp_async(uint32 address, const void *from, bool valid)
{
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                 "r"(valid ? 16 : 0));
}

DEVICE void cp_async_commit()
{
    asm volatile("cp.async.commit_group;");
}

/* Waits until at most PENDING of this thread's groups of copies are in flight. */
template <int PENDING> DEVICE void cp_async_wait()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

/* Four 8x8 matrices of 16-bit values; lane l gives the address of row l % 8 of matrix l / 8. */
template <bool TRANSPOSE> DEVICE packet<16> ldmatrix(uint32 address)
{
    packet<16> value;
    uint32 *w = value.word;
    if constexpr (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                     : "r"(address));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                     : "r"(address));
    return value;
}

/* ---- Order ---- */

/* A release and an acquire at device scope. */
DEVICE void fence_gpu()
{
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

/* Barrier `id` (0 to 15) among `threads`, a multiple of 32. */
DEVICE void bar_sync(int id, int threads)
{
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

/* Counts towards such a barrier, and does not wait for it. */
DEVICE void bar_arrive(int id, int threads)
{
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

DEVICE void bar_warp_sync()
{
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
}

/* ---- Arithmetic ---- */

/* The value that `lane` passes. All lanes call it. */
DEVICE int shuffle(int value, int lane)
{
    return __shfl_sync(0xffffffff, value, lane);
}

/* Whether the condition holds in any lane. All lanes call it. */
DEVICE bool in_any_lane(bool condition)
{
    return __any_sync(0xffffffff, condition);
}

/* Result byte i is byte (selector >> 4i) & 7 of high:low. */
DEVICE uint32 prmt(uint32 low, uint32 high, uint32 selector)
{
    return __byte_perm(low, high, selector);
}

/* The two bytes in one half of a word, each sign-extended to 16 bits. */
DEVICE uint32 sign_extend_pair(uint32 word, int half)
{
    asm("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "r"(half ? 0xB3A2 : 0x9180));
    return word;
}

DEVICE uint32 float_bits(float value)
{
    return __float_as_uint(value);
}

DEVICE float bits_float(uint32 bits)
{
    return __uint_as_float(bits);
}

DEVICE float multiply_add(float a, float b, float c)
{
    return __fmaf_rn(a, b, c);
}

/* Ignores a NaN. */
DEVICE float maximum(float a, float b)
{
    return fmaxf(a, b);
}

DEVICE float power_of_two(float exponent)
{
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
}

DEVICE float reciprocal(float value)
{
    float result;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

/* These two round to nearest even. */
DEVICE uint32 pack_fp16(float low, float high)
{
    uint32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

DEVICE uint32 pack_bf16(float low, float high)
{
    uint32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

/* To e4m3 in the low 16 bits, rounding to nearest even and saturating. From sm_89 on. */
DEVICE uint32 pack_fp8(float low, float high)
{
    uint16 pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}

/* The two e4m3 values in one half of a word, as two fp16. From sm_89 on. */
DEVICE uint32 widen_fp8(uint32 word, int half)
{
    uint16 low, high;
    asm("mov.b32 {%0,%1}, %2;" : "=h"(low), "=h"(high) : "r"(word));
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(word) : "h"(half ? high : low));
    return word;
}

/* Of the low 16 bits. */
DEVICE float unpack_fp16(uint32 bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((uint16)bits));
    return value;
}

/* a * b + c on both halves, which are fp16 or bf16, rounded once. Subnormal numbers are kept. */
template <element_type TYPE, int = 24>
DEVICE uint32 multiply_add_pairs(uint32 a, uint32 b, uint32 c)
{
    uint32 pair;
    if constexpr (TYPE == TYPE_FP16)
        asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
    else
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(a), "r"(b), "r"(c));
    return pair;
}

/* (value & mask) | bits, which the compiler would make two instructions of. */
DEVICE uint32 mask_and_set(uint32 value, uint32 mask, uint32 bits)
{
    asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(value) : "r"(mask), "r"(bits));
    return value;
}

/* One half of a word in both halves. multiply_add_pairs() reads that at no cost. */
DEVICE uint32 spread_half(uint32 pair, int half)
{
    uint16 low, high;
    asm("mov.b32 {%0,%1}, %2;" : "=h"(low), "=h"(high) : "r"(pair));
    asm("mov.b32 %0, {%1,%1};" : "=r"(pair) : "h"(half ? high : low));
    return pair;
}

#define MMA_SYNC(form, constraint)                                                                 \
    asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                 : constraint(sum[0]), constraint(sum[1]), constraint(sum[2]), constraint(sum[3])  \
                 : "r"(a.word[0]), "r"(a.word[1]), "r"(a.word[2]), "r"(a.word[3]), "r"(b0),        \
                   "r"(b1))

/* Adds to a lane's four sums: m16n8k16 for 16-bit types, m16n8k32 for 8-bit ones. `SUM` is int for
 * TYPE_INT8, else float. */
template <element_type TYPE, element_type OTHER = TYPE, typename SUM>
DEVICE void mma_sync(SUM *sum, packet<16> a, uint32 b0, uint32 b1)
{
    if constexpr (TYPE == TYPE_FP16)
        MMA_SYNC("m16n8k16.row.col.f32.f16.f16.f32", "+f");
    else if constexpr (TYPE == TYPE_BF16)
        MMA_SYNC("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
    else if constexpr (TYPE == TYPE_FP8 && OTHER == TYPE_BF8)
        MMA_SYNC("m16n8k32.row.col.f32.e4m3.e5m2.f32", "+f");
    else if constexpr (TYPE == TYPE_BF8 && OTHER == TYPE_FP8)
        MMA_SYNC("m16n8k32.row.col.f32.e5m2.e4m3.f32", "+f");
    else if constexpr (TYPE == TYPE_FP8)
        MMA_SYNC("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f");
    else if constexpr (TYPE == TYPE_BF8)
        MMA_SYNC("m16n8k32.row.col.f32.e5m2.e5m2.f32", "+f");
    else if constexpr (TYPE == TYPE_INT8)
        MMA_SYNC("m16n8k32.row.col.s32.s8.s8.s32", "+r");
}
