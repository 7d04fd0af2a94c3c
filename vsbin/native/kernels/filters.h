/* Blurring, pooling and resizing. Each makes a stretch of one row. */

#pragma once
#include "planes.h"
#include "program.h"

#define LONGEST_RADIUS (NUMBERS - 1)

/* Down and then across. `taps` run from the middle outward. */
INLINE void blur(Floats *to, Plane from, Stretch at, const float *taps, int radius) {
    const float *rows[2 * LONGEST_RADIUS + 1], **middle = rows + radius;
    for (int down = -radius; down <= radius; down++)
        middle[down] = row_of(from, at.y + down);

    Floats line[(STRETCH + 2 * LONGEST_RADIUS) / LANES];
    for (int v = 0; v < (at.pixels + LANES - 1) / LANES + (2 * radius + LANES - 1) / LANES; v++) {
        int x = at.x - radius + v * LANES, start = window_start(x, 1, from.width);
        Floats sum = window(middle[0], start, from.width) * taps[0];
        for (int t = 1; t <= radius; t++)
            sum += (window(middle[-t], start, from.width) + window(middle[t], start, from.width)) * taps[t];
        line[v] = placed(sum, start, x, from.width);
    }
    EACH_VECTOR(at) {
        const float *centre = (const float *)(line + v) + radius;
        Floats sum = load(centre) * taps[0];
        for (int t = 1; t <= radius; t++)
            sum += (load(centre - t) + load(centre + t)) * taps[t];
        to[v] = sum;
    }
}

/* The sum or the greatest of each cell. */
INLINE void pool(Floats *to, Plane from, Stretch at, int columns, int rows, int is_sum) {
    float *cell = (float *)to, nothing = is_sum ? 0 : -__builtin_inff(), total = nothing;
    EACH_VECTOR(at) to[v] = 0;
    int end = (at.x + at.pixels) * columns, left = columns;
    for (int x = at.x * columns; x < end; x += LANES) {
        int start = window_start(x, 1, from.width);
        Floats down = nothing;
        for (int y = at.y * rows; y < (at.y + 1) * rows; y++) {
            Floats seen = window(row_of(from, y), start, from.width);
            down = is_sum ? down + seen : MAX(down, seen);
        }
        down = placed(down, start, x, from.width);
        for (int lane = 0; lane < MIN(end - x, LANES); lane++) {
            total = is_sum ? total + down[lane] : MAX(total, down[lane]);
            if (!--left)
                *cell++ = total, total = nothing, left = columns;
        }
    }
}

/* Two rows mixed, at each pixel times `step` plus `first`. A vector spans a whole number of the rows' pixels, and at
 * most two vectors of them. So each picks the same lanes of its window, with the same weights. */
INLINE void resize_evenly(
    Floats *to, const float *rows[2], float down, int width, Stretch at, float step, float first) {
    Floats line[2 * STRETCH / LANES + 4], x = to_floats(lanes() + at.x) * step + first;
    int origin = (int)__builtin_floorf(x[0]), stride = step * LANES;
    for (int v = 0; v * LANES <= (at.pixels + LANES) * step + LANES; v++) {
        int wanted = origin + v * LANES, start = window_start(wanted, 1, width);
        __builtin_prefetch(rows[1] + wanted + STRETCH, 0, 2);
        Floats upper = window(rows[0], start, width);
        line[v] = placed(upper + (window(rows[1], start, width) - upper) * down, start, wanted, width);
    }
    Ints before = truncated(x - (float)origin);
    Floats part = x - to_floats(before + origin);
    const float *seen = (const float *)line;
    if (step <= 1)
        EACH_VECTOR(at) {
            Floats near = load(seen + v * stride), next = load(seen + v * stride + 1);
            Floats left = picked(near, near, before);
            to[v] = left + (picked(next, next, before) - left) * part;
        }
    else
        EACH_VECTOR(at) {
            const float *near = seen + v * stride;
            Floats left = picked(load(near), load(near + LANES), before);
            to[v] = left + (picked(load(near + 1), load(near + 1 + LANES), before) - left) * part;
        }
}

/* Bilinear. Pixel (x, y) is read at (x · map[0] + map[1], y · map[2] + map[3]). */
INLINE void resize(Floats *to, Plane from, Stretch at, const float *map) {
    float y = MIN(MAX(at.y * map[2] + map[3], 0), from.height - 1), down = y - (int)y, step = map[0], first = map[1];
    const float *above = row_of(from, (int)y), *below = row_of(from, (int)y + 1);
    if (step <= 2 && step * LANES == (int)(step * LANES))
        return resize_evenly(to, (const float *[]){above, below}, down, from.width, at, step, first);
    /* Whether two vectors of the row hold all that one needs. */
    int is_near = from.width >= 2 * LANES && step <= 2;
    EACH_VECTOR(at) {
        Floats x = clamped(to_floats(lanes() + (at.x + v * LANES)) * step + first, 0, from.width - 1), left, right;
        Ints before = truncated(x), after = __builtin_elementwise_min(before + 1, (Ints)(from.width - 1));
        if (is_near) {
            int start = window_start(before[0], 2, from.width);
            Floats seen[2];
            for (int half = 0; half < 2; half++) {
                Floats upper = load(above + start + half * LANES);
                seen[half] = upper + (load(below + start + half * LANES) - upper) * down;
            }
            left = picked(seen[0], seen[1], before - start), right = picked(seen[0], seen[1], after - start);
        } else {
            left = gathered(above, before), right = gathered(above, after);
            left += (gathered(below, before) - left) * down, right += (gathered(below, after) - right) * down;
        }
        to[v] = left + (right - left) * (x - to_floats(before));
    }
}
