/* What device code has in place of system headers. */
#pragma once

typedef unsigned char uint8;
typedef unsigned short uint16;
typedef unsigned int uint32;
typedef long long int64;
typedef unsigned long long uint64;

enum element_type {
    TYPE_FP32,
    TYPE_FP16,
    TYPE_BF16,
    TYPE_FP8,
    TYPE_BF8,
    TYPE_FP8_FNUZ,
    TYPE_BF8_FNUZ,
    TYPE_INT8,
    TYPE_INT32,
    TYPE_FP4
};

/* The bytes of one access, in registers. Fewer than four fill the low end of a zeroed word. */
template <int BYTES> struct packet {
    uint32 word[(BYTES + 3) / 4];
};
