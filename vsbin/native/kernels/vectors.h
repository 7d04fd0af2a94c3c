/* Vectors as wide as the processor that this build is for, and their arithmetic. */

#pragma once
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined __AVX512F__
#define LANES 16
#elif defined __AVX2__
#define LANES 8
#else
#define LANES 4
#endif

#define INLINE static inline __attribute__((always_inline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

typedef float Floats __attribute__((ext_vector_type(LANES)));
typedef int32_t Ints __attribute__((ext_vector_type(LANES)));
typedef uint32_t Bits __attribute__((ext_vector_type(LANES)));

INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

INLINE Ints truncated(Floats values) { return __builtin_convertvector(values, Ints); }

INLINE Ints lanes(void) {
    Ints numbers;
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    return numbers;
}

INLINE Floats load(const float *from) {
    Floats values;
    memcpy(&values, from, sizeof values);
    return values;
}

/* NaN gives `low`, so an address made from the result is always inside its plane. */
INLINE Floats clamped(Floats values, float low, float high) {
    values = values > low ? values : (Floats)low;
    return values < high ? values : (Floats)high;
}

INLINE int inside(int index, int side) { return MIN(MAX(index, 0), side - 1); }

INLINE Ints all_inside(Ints indices, int side) {
    return __builtin_elementwise_min(__builtin_elementwise_max(indices, (Ints)0), (Ints)(side - 1));
}

INLINE Floats gathered(const float *from, Ints indices) {
    Floats values;
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = from[indices[lane]];
    return values;
}

/* From two vectors side by side. It is many times as fast as gathering from memory. */
INLINE Floats picked(Floats left, Floats right, Ints indices) {
#if LANES == 16
    return _mm512_permutex2var_ps(left, (__m512i)indices, right);
#elif LANES == 8
    Floats from_left = _mm256_permutevar8x32_ps(left, (__m256i)indices);
    Floats from_right = _mm256_permutevar8x32_ps(right, (__m256i)indices);
    return indices < LANES ? from_left : from_right;
#else
    Floats both[] = {left, right};
    return gathered((const float *)both, indices);
#endif
}

#define LN_2 0.69314718f

INLINE Floats exponential(Floats x) {
    x = clamped(x, -87, 87);
    Ints exponent = truncated(x * (1 / LN_2) + 127.5f);
    Floats rest = x - to_floats(exponent - 127) * LN_2, series = 1;
#pragma unroll
    for (int term = 6; term > 0; term--)
        series = 1 + rest * (1.0f / term) * series;
    return series * (Floats)(exponent << 23);
}

/* Of positive numbers. */
INLINE Floats logarithm(Floats x) {
    Ints exponent = ((Ints)x - (Ints)(Floats)0.70710678f) >> 23;
    Floats near_one = (Floats)((Ints)x - exponent * (1 << 23));
    Floats ratio = (near_one - 1) / (near_one + 1), series = 0;
#pragma unroll
    for (int power = 9; power > 0; power -= 2)
        series = 2.0f / power + ratio * ratio * series;
    return ratio * series + to_floats(exponent) * LN_2;
}

/* In the low half of each lane, rounded to the nearest even. */
INLINE Bits to_bf16(Floats values) { return ((Bits)values + 0x7fff + ((Bits)values >> 16 & 1)) >> 16; }
