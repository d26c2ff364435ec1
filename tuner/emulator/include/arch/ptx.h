/* The emulator's arch/ptx.h. The contracts are in the original. */
#pragma once

#include "emulator/common.h"

DEVICE const char *offset_by(const char *base, uint32 offset, bool used, CALL_SITE)
{
    if (used)
        EMULATE(check_offset, offset);
    return base + offset;
}

template <typename ADDRESS> DEVICE ADDRESS computed_once(ADDRESS address)
{
    return address;
}

DEVICE void cp_async(uint32 address, const void *from, bool valid, CALL_SITE)
{
    EMULATE(cp_async, address, from, valid);
}

DEVICE void cp_async_commit(CALL_SITE)
{
    EMULATE(cp_async_commit);
}

template <int PENDING> DEVICE void cp_async_wait(CALL_SITE)
{
    EMULATE(cp_async_wait, PENDING);
}

template <bool TRANSPOSE> DEVICE packet<16> ldmatrix(uint32 address, CALL_SITE)
{
    packet<16> value;
    EMULATE(ldmatrix, address, value.word, TRANSPOSE);
    return value;
}

DEVICE void fence_gpu(CALL_SITE)
{
    EMULATE(fence_gpu);
}

DEVICE void bar_sync(int id, int threads, CALL_SITE)
{
    EMULATE(bar, id, threads, true);
}

DEVICE void bar_arrive(int id, int threads, CALL_SITE)
{
    EMULATE(bar, id, threads, false);
}

DEVICE void bar_warp_sync(CALL_SITE)
{
    EMULATE(wave_barrier);
}

DEVICE int shuffle(int value, int lane, CALL_SITE)
{
    return EMULATE(exchange, value, lane, false);
}

DEVICE bool in_any_lane(bool condition, CALL_SITE)
{
    return EMULATE(any_lane, condition);
}

DEVICE uint32 prmt(uint32 low, uint32 high, uint32 selector)
{
    uint64 bytes = (uint64)high << 32 | low;
    uint32 result = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        result |= (uint32)(uint8)(bytes >> 8 * (selector >> 4 * i & 7)) << 8 * i;
    return result;
}

DEVICE uint32 sign_extend_pair(uint32 word, int half)
{
    const uint32 low = (signed char)(word >> 16 * half),
                 high = (signed char)(word >> (16 * half + 8));
    return (low & 0xFFFF) | high << 16;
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

DEVICE float maximum(float a, float b)
{
    return __builtin_fmaxf(a, b);
}

DEVICE float power_of_two(float exponent, CALL_SITE)
{
    return EMULATE(exp2, exponent);
}

DEVICE float reciprocal(float value)
{
    return 1 / value;
}

DEVICE uint32 pack_fp16(float low, float high)
{
    _Float16 pair[2] = {(_Float16)low, (_Float16)high};
    return __builtin_bit_cast(uint32, pair);
}

DEVICE uint32 pack_bf16(float low, float high)
{
    __bf16 pair[2] = {(__bf16)low, (__bf16)high};
    return __builtin_bit_cast(uint32, pair);
}

DEVICE uint32 pack_fp8(float low, float high)
{
    const auto code = [](float value) -> uint32 {
        if (value != value)
            return 0x7F;
        const float magnitude = MIN(__builtin_fabsf(value), 448);
        const int exponent = MAX((int)(float_bits(magnitude) >> 23) - 127, -6);
        const int eighths = __builtin_rintf(magnitude * bits_float((127 + 3 - exponent) << 23));
        return float_bits(value) >> 31 << 7 | 8 * (exponent + 6) + eighths;
    };
    return code(low) | code(high) << 8;
}

DEVICE uint32 widen_fp8(uint32 word, int half)
{
    const auto value = [](uint32 code) {
        const auto small =
            __builtin_bit_cast(_Float16, (uint16)(code >> 7 << 15 | (code & 127) << 7));
        return (code & 127) == 127 ? __builtin_nanf("") : 256.0f * small;
    };
    return pack_fp16(value(word >> 16 * half & 255), value(word >> 16 * half >> 8 & 255));
}

DEVICE float unpack_fp16(uint32 bits)
{
    return __builtin_bit_cast(_Float16, (uint16)bits);
}

template <element_type TYPE, int = 24>
DEVICE uint32 multiply_add_pairs(uint32 a, uint32 b, uint32 c)
{
    const auto half = [](uint32 pair, int shift) {
        return TYPE == TYPE_FP16 ? unpack_fp16(pair >> shift) : bits_float(pair >> shift << 16);
    };
    const float low = multiply_add(half(a, 0), half(b, 0), half(c, 0));
    const float high = multiply_add(half(a, 16), half(b, 16), half(c, 16));
    return TYPE == TYPE_FP16 ? pack_fp16(low, high) : pack_bf16(low, high);
}

DEVICE uint32 mask_and_set(uint32 value, uint32 mask, uint32 bits)
{
    return (value & mask) | bits;
}

DEVICE uint32 spread_half(uint32 pair, int half)
{
    return (pair >> 16 * half & 0xFFFF) * 0x10001;
}

namespace emulator
{
constexpr number_format format_of(element_type type)
{
    return type == TYPE_FP16   ? NUMBER_FP16
           : type == TYPE_BF16 ? NUMBER_BF16
           : type == TYPE_FP8  ? NUMBER_FP8
           : type == TYPE_BF8  ? NUMBER_BF8
           : type == TYPE_INT8 ? NUMBER_INT8
                               : NUMBER_OTHER;
}
} // namespace emulator

template <element_type TYPE, element_type OTHER = TYPE, typename SUM>
DEVICE void mma_sync(SUM *sum, packet<16> a, uint32 b0, uint32 b1, CALL_SITE)
{
    static_assert(__is_same(SUM, int) == (TYPE == TYPE_INT8), "the sums have the wrong type");
    constexpr emulator::number_format format = emulator::format_of(TYPE);
    constexpr int sets = emulator::SET_AMPERE | emulator::SET_HOPPER;
    constexpr int depth = TYPE == TYPE_FP16 || TYPE == TYPE_BF16 ? 16 : 32;
    static constexpr emulator::matrix_form form = {
        sets, 16, 8, depth, format, emulator::format_of(OTHER), 0};
    *(packet<16> *)sum =
        emulator::multiply(call_site, form, a, packet<8>{b0, b1}, *(packet<16> *)sum);
}
