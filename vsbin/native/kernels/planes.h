/* Reads and writes a stretch of one row of a plane. Beyond a plane, its edge repeats. */

#pragma once
#include "vectors.h"

/* The most pixels in a stretch. Some dozens of stretches fit the first cache. */
#define STRETCH 240

typedef struct {
    float *pixels;
    int height, width;
} Plane;

typedef struct {
    int y, x, pixels;
} Stretch;

/* `v` counts the stretch's vectors. The last may reach past its end. */
#define EACH_VECTOR(at) _Pragma("nounroll") for (int v = 0; v * LANES < (at).pixels; v++)

INLINE float *row_of(Plane plane, int y) { return plane.pixels + (intptr_t)inside(y, plane.height) * plane.width; }

/* Where a window of this many vectors starts, so that it stays in the row. */
INLINE int window_start(int x, int vectors, int width) { return MAX(MIN(x, width - vectors * LANES), 0); }

INLINE Floats window(const float *row, int start, int width) {
    return __builtin_expect(width < LANES, 0) ? gathered(row, all_inside(lanes(), width)) : load(row + start);
}

/* The pixels from `x` on, given the window that starts nearest to it. */
INLINE Floats placed(Floats seen, int start, int x, int width) {
    return start == x ? seen : picked(seen, seen, all_inside(lanes() + x, width) - start);
}

INLINE void shift(Floats *to, Plane from, Stretch at, int across, int down) {
    const float *row = row_of(from, at.y + down);
    EACH_VECTOR(at) {
        int x = at.x + across + v * LANES, start = window_start(x, 1, from.width);
        /* A kernel reads more planes at once than the processor follows by itself. */
        __builtin_prefetch(row + x + STRETCH, 0, 2);
        to[v] = placed(window(row, start, from.width), start, x, from.width);
    }
}

INLINE void store(Plane to, const Floats *from, Stretch at, float scale, float offset) {
    float *pixels = row_of(to, at.y) + at.x;
    EACH_VECTOR(at) {
        Floats values = from[v] * scale + offset;
        __builtin_prefetch(pixels + v * LANES + STRETCH, 1, 2);
        if (at.pixels - v * LANES >= LANES)
            memcpy(pixels + v * LANES, &values, sizeof values);
        else
            for (int lane = 0; lane < at.pixels - v * LANES; lane++)
                pixels[v * LANES + lane] = values[lane];
    }
}

typedef float Four __attribute__((ext_vector_type(4)));

/* Writes four registers side by side for each pixel, or their first `bytes`. Pixels lie `stride` bytes apart. */
INLINE void interleave(Plane to, const Floats *from[4], Stretch at, int stride, int bytes) {
    char *pixels = (char *)to.pixels + ((intptr_t)at.y * to.width + at.x) * stride;
    const Four *a = (const Four *)from[0], *b = (const Four *)from[1];
    const Four *c = (const Four *)from[2], *d = (const Four *)from[3];
    for (int i = 0; i * 4 < at.pixels; i++, pixels += 4 * stride) {
        Four turned[] = {
            {a[i].x, b[i].x, c[i].x, d[i].x},
            {a[i].y, b[i].y, c[i].y, d[i].y},
            {a[i].z, b[i].z, c[i].z, d[i].z},
            {a[i].w, b[i].w, c[i].w, d[i].w},
        };
        if (bytes == sizeof(Four) && at.pixels - i * 4 >= 4)
            for (int pixel = 0; pixel < 4; pixel++)
                memcpy(pixels + pixel * stride, turned + pixel, sizeof(Four));
        else
            for (int pixel = 0; pixel < MIN(at.pixels - i * 4, 4); pixel++)
                memcpy(pixels + pixel * stride, turned + pixel, bytes);
    }
}
