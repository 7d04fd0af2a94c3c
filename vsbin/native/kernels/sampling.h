/* Reads a plane at each pixel plus its flow, as torch's grid_sample does with a repeated border. */

#pragma once
#include "planes.h"

/* The a of the cubic kernel that torch uses. */
#define SHARPNESS -0.75f
/* Where a vector's pixels land on more rows than this, gathering them one by one is faster. */
#define MOST_ROWS 8

/* Along one axis: the first of the 2 or 4 pixels that each lane reads, and how far past a whole pixel it stands. */
typedef struct {
    Ints first;
    Floats part;
} Axis;

/* Where a vector's pixels land. They start on `rows` rows from `top`, and lie within two vectors of `start`. */
typedef struct {
    Axis across, down;
    Ints corners; /* Each lane's first pixel, counted through the plane. */
    int start, top, rows;
} Landing;

INLINE Axis axis_at(Floats place, int side, int taps) {
    place = clamped(place, -2, side + 1);
    Ints whole = truncated(place + 2) - 2;
    return (Axis){whole - (taps / 2 - 1), place - to_floats(whole)};
}

INLINE Floats weight(Axis axis, int tap, int taps) {
    Floats near = tap < taps / 2 ? axis.part : 1 - axis.part, far = tap < taps / 2 ? 1 - axis.part : axis.part;
    if (taps == 2)
        return far;
    return tap % 3 ? ((SHARPNESS + 2) * near - (SHARPNESS + 3)) * near * near + 1 : SHARPNESS * near * far * far;
}

INLINE void find_rows(Plane from, Landing *at, int taps) {
    at->start = window_start(__builtin_reduce_min(at->across.first), 2, from.width);
    at->top = __builtin_reduce_min(at->down.first);
    Ints is_near = all_inside(at->across.first + (taps - 1), from.width) - at->start < 2 * LANES;
    at->rows = __builtin_reduce_max(is_near ? at->down.first - at->top : (Ints)MOST_ROWS) + 1;
}

/* Flow is mostly smooth, so a vector's pixels land side by side on a few rows, which are read whole. */
INLINE Floats by_rows(Plane from, const Landing *at, int taps) {
    Floats sum = 0;
    for (int y = at->top; y < at->top + MAX(at->rows, 2) + taps - 1; y++) {
        const float *seen = row_of(from, y) + at->start;
        Floats left = load(seen), right = load(seen + LANES), along = 0, share = 0;
#pragma unroll
        for (int tap = 0; tap < taps; tap++) {
            Ints columns = all_inside(at->across.first + tap, from.width) - at->start;
            along += picked(left, right, columns) * weight(at->across, tap, taps);
            share = at->down.first + tap == y ? weight(at->down, tap, taps) : share;
        }
        sum += along * share;
    }
    return sum;
}

INLINE Floats by_pixels(Plane from, const Landing *at, int taps) {
    Floats sum = 0;
#pragma unroll
    for (int row = 0; row < taps; row++) {
        Ints starts = all_inside(at->down.first + row, from.height) * from.width;
        Floats along = 0;
#pragma unroll
        for (int tap = 0; tap < taps; tap++) {
            Ints columns = all_inside(at->across.first + tap, from.width);
            along += gathered(from.pixels, starts + columns) * weight(at->across, tap, taps);
        }
        sum += along * weight(at->down, row, taps);
    }
    return sum;
}

#if LANES == 8
/* The pixel at each of lanes 0, 1, 4 and 5 of `corners`, with the pixel after it. */
INLINE Floats four_pairs(const float *pixels, const uint32_t *corners) {
#define PAIR(lane) _mm256_broadcast_sd((const double *)(pixels + corners[lane]))
    return (Floats)_mm256_blend_pd(_mm256_blend_pd(PAIR(0), PAIR(1), 2), _mm256_blend_pd(PAIR(4), PAIR(5), 8), 12);
}

/* Bilinear sampling for AVX2, which picks from rows slowly. Loading pairs needs no branch, whatever the flow. */
INLINE void by_pairs(Floats *to, Plane from, Stretch at, const Floats *dx, const Floats *dy, const float *map) {
    float x_scale = map[0], x_offset = map[1], x_step = map[4], y_scale = map[2], row = at.y * map[5] + map[3];
    Ints corners[STRETCH / LANES];
    Floats across[STRETCH / LANES], down[STRETCH / LANES];
    EACH_VECTOR(at) {
        Floats x = dx[v] * x_scale + (to_floats(lanes() + (at.x + v * LANES)) * x_step + x_offset);
        Floats y = clamped(dy[v] * y_scale + row, 0, from.height - 1);
        x = clamped(x, 0, from.width - 1);
        Ints left = __builtin_elementwise_min(truncated(x), (Ints)(from.width - 2));
        Ints top = __builtin_elementwise_min(truncated(y), (Ints)(from.height - 2));
        corners[v] = top * from.width + left, across[v] = x - to_floats(left), down[v] = y - to_floats(top);
    }
    EACH_VECTOR(at) {
        Floats rows[2];
#pragma unroll
        for (int below = 0; below < 2; below++) {
            const float *pixels = from.pixels + below * from.width;
            const uint32_t *lane = (const uint32_t *)(corners + v);
            Floats first = four_pairs(pixels, lane), second = four_pairs(pixels, lane + 2);
            Floats left = __builtin_shufflevector(first, second, 0, 2, 8, 10, 4, 6, 12, 14);
            Floats right = __builtin_shufflevector(first, second, 1, 3, 9, 11, 5, 7, 13, 15);
            rows[below] = left + (right - left) * across[v];
        }
        to[v] = rows[0] + (rows[1] - rows[0]) * down[v];
    }
}

/* Bicubic sampling for AVX2. Away from the edges, lanes i and i + 4 load their four columns side by side. */
INLINE Floats by_fours(Plane from, const Landing *at) {
    Ints left = at->across.first, top = at->down.first;
    if (__builtin_reduce_or(left | top | (from.width - 4 - left) | (from.height - 4 - top)) < 0)
        return by_pixels(from, at, 4);
    const uint32_t *corners = (const uint32_t *)&at->corners;
    Floats sums[4] = {0};
#pragma unroll
    for (int row = 0; row < 4; row++) {
        const float *pixels = from.pixels + row * from.width;
        Floats share = weight(at->down, row, 4);
#define ADD_ROW(i) \
    sums[i] += _mm256_loadu2_m128(pixels + corners[i + 4], pixels + corners[i]) * _mm256_permute_ps(share, i * 0x55)
        ADD_ROW(0), ADD_ROW(1), ADD_ROW(2), ADD_ROW(3);
    }
    Floats near[] = {_mm256_unpacklo_ps(sums[0], sums[1]), _mm256_unpacklo_ps(sums[2], sums[3])};
    Floats far[] = {_mm256_unpackhi_ps(sums[0], sums[1]), _mm256_unpackhi_ps(sums[2], sums[3])};
    return _mm256_shuffle_ps(near[0], near[1], 0x44) * weight(at->across, 0, 4) +
           _mm256_shuffle_ps(near[0], near[1], 0xee) * weight(at->across, 1, 4) +
           _mm256_shuffle_ps(far[0], far[1], 0x44) * weight(at->across, 2, 4) +
           _mm256_shuffle_ps(far[0], far[1], 0xee) * weight(at->across, 3, 4);
}
#endif

/* Pixel x is read at x · map[4] + its flow · map[0] + map[1], and y alike with 5, 2 and 3. */
INLINE void sample(Floats *to, Plane from, Stretch at, const Floats *dx, const Floats *dy, const float *map, int taps) {
#if LANES == 8
    if (taps == 2 && from.width > 1 && from.height > 1)
        return by_pairs(to, from, at, dx, dy, map);
#endif
    float x_scale = map[0], x_offset = map[1], x_step = map[4], y_scale = map[2], row = at.y * map[5] + map[3];
    int can_pick = LANES > 8 && from.width >= 2 * LANES;
    /* All are found first, so that a wrongly guessed branch need not wait for one. */
    Landing landings[STRETCH / LANES];
    EACH_VECTOR(at) {
        Floats x = dx[v] * x_scale + (to_floats(lanes() + (at.x + v * LANES)) * x_step + x_offset);
        landings[v].across = axis_at(x, from.width, taps);
        landings[v].down = axis_at(dy[v] * y_scale + row, from.height, taps);
        landings[v].corners = landings[v].down.first * from.width + landings[v].across.first;
        if (can_pick)
            find_rows(from, landings + v, taps);
    }
    EACH_VECTOR(at) {
        const Landing *landing = landings + v;
#if LANES == 8
        if (taps == 4) {
            to[v] = by_fours(from, landing);
            continue;
        }
#endif
        to[v] = can_pick && landing->rows <= MOST_ROWS ? by_rows(from, landing, taps) : by_pixels(from, landing, taps);
    }
}
