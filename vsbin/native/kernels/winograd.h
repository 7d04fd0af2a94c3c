/* A 3×3 convolution with channels last, by Winograd's F(4×4, 3×3): 36 products make a tile of 16 pixels, not 144.
 *
 * Channels go in groups, of which a last that is not whole overlaps the one before. backends/openvino/winograd.py
 * transforms the weights, and lays them out as they are read here. */

#pragma once
#include "program.h"
#include "vectors.h"

/* The side of a tile's window, and the terms that it is transformed to. */
#define SPAN (TILE + 2)
#define TERMS (SPAN * SPAN)
/* The tiles of a block whose sums fill twelve registers. */
#define AT_ONCE (12 * LANES / GROUP)
/* Floats from one term of a block's group to the next. One line more keeps them out of each other's cache sets. */
#define TERM ((BLOCK + 1) * GROUP)

typedef float Group __attribute__((ext_vector_type(GROUP), aligned(4)));

/* Pixels, plus any others, which are first enlarged if `doublings` is 1. */
typedef struct {
    const float *pixels, *others;
    int doublings, channels;
} Sum;

/* The addend has the output's channels, though it may have no pixels. */
typedef struct {
    Sum input, addend;
    const float *weights;
    float *output, floor;
    int height, width;
} Convolution;

/* Its top left pixel. `row` counts through the whole batch. */
typedef struct {
    int y, x, row;
} Tile;

INLINE Convolution convolution_of(const Instruction *given, float *const *buffers) {
    const int32_t *operands = given->operands;
    Sum input = {buffers[operands[0]], operands[1] ? buffers[operands[1]] : NULL, given->numbers[1], given->counts[0]};
    Sum addend = {operands[2] ? buffers[operands[2]] : NULL, NULL, 0, given->counts[1]};
    return (Convolution){input, operands[2] == operands[0] ? input : addend, buffers[operands[3]],
                         buffers[given->buffer], given->numbers[0], given->height, given->width};
}

INLINE Tile tile_at(Convolution of, int number) {
    int across = (of.width + TILE - 1) / TILE, down = (of.height + TILE - 1) / TILE, y = number / across % down * TILE;
    return (Tile){y, number % across * TILE, number / across / down * of.height + y};
}

INLINE int has_pixel(Convolution of, Tile tile, int y, int x) {
    return (unsigned)(tile.y + y) < (unsigned)of.height && (unsigned)(tile.x + x) < (unsigned)of.width;
}

/* In floats. */
INLINE intptr_t place_of(intptr_t y, intptr_t x, int width, int doublings, int channels) {
    return ((y >> doublings) * (width >> doublings) + (x >> doublings)) * channels;
}

/* The sum as seen from one channel of a tile's first pixel. */
INLINE Sum moved(Sum sum, int width, Tile to, int channel) {
    if (sum.pixels)
        sum.pixels += place_of(to.row, to.x, width, 0, sum.channels) + channel;
    if (sum.others)
        sum.others += place_of(to.row, to.x, width, sum.doublings, sum.channels) + channel;
    return sum;
}

INLINE Floats sum_at(Sum sum, int width, int y, int x) {
    Floats value = load(sum.pixels + place_of(y, x, width, 0, sum.channels));
    return sum.others ? value + load(sum.others + place_of(y, x, width, sum.doublings, sum.channels)) : value;
}

INLINE void transform_six(Floats *to, int stride, const Floats *d) {
    Floats even = d[4] - 4 * d[2], odd = d[3] - 4 * d[1], near = d[4] - d[2], far = d[3] - d[1];
    to[0] = 4 * (d[0] - d[2]) + near, to[stride] = even + odd, to[2 * stride] = even - odd;
    to[3 * stride] = near + 2 * far, to[4 * stride] = near - 2 * far, to[5 * stride] = d[5] - d[3] - 4 * far;
}

INLINE void restore_four(Floats *to, int stride, const Floats *m, int step) {
    Floats near_sum = m[step] + m[2 * step], near_gap = m[step] - m[2 * step];
    Floats far_sum = m[3 * step] + m[4 * step], far_gap = m[3 * step] - m[4 * step];
    to[0] = m[0] + near_sum + far_sum, to[stride] = near_gap + 2 * far_gap;
    to[2 * stride] = near_sum + 4 * far_sum, to[3 * stride] = near_gap + 8 * far_gap + m[5 * step];
}

/* One vector of a tile's channels. `is_inside` is a constant, which spares most tiles all checks. */
INLINE void transform(float *terms, Convolution of, Tile tile, int channel, int is_inside) {
    Sum seen = moved(of.input, of.width, tile, channel);
    Floats turned[SPAN][SPAN], line[SPAN];
    for (int y = -1; y <= TILE; y++) {
#pragma unroll
        for (int x = -1; x <= TILE; x++) {
            Floats value = is_inside || has_pixel(of, tile, y, x) ? sum_at(seen, of.width, y, x) : (Floats)0;
            line[x + 1] = MAX((Floats)of.floor, value);
        }
        transform_six(&turned[0][y + 1], SPAN, line);
    }
    for (int x = 0; x < SPAN; x++)
        transform_six((Floats *)(terms + x * TERM), SPAN * TERM / LANES, turned[x]);
}

INLINE void restore(const float *sums, Floats bias, Convolution of, Tile tile, int channel, int is_inside) {
    Sum addend = moved(of.addend, of.width, tile, channel);
    float *output = of.output + place_of(tile.row, tile.x, of.width, 0, addend.channels) + channel;
    Floats turned[TILE][SPAN], line[TILE];
    for (int x = 0; x < SPAN; x++)
        restore_four(&turned[0][x], SPAN, (const Floats *)(sums + x * TERM), SPAN * TERM / LANES);
    for (int y = 0; y < TILE; y++) {
        restore_four(line, 1, turned[y], 1);
#pragma unroll
        for (int x = 0; x < TILE; x++)
            if (is_inside || has_pixel(of, tile, y, x)) {
                Floats value = line[x] + (addend.pixels ? bias + sum_at(addend, of.width, y, x) : bias);
                memcpy(output + place_of(y, x, of.width, 0, addend.channels), &value, sizeof value);
            }
    }
}

/* One term of a block's tiles, from all groups of inputs to one of outputs. */
INLINE void multiply(float *sums, const float *terms, const Group *weights, int groups) {
    for (int first = 0; first < BLOCK; first += AT_ONCE) {
        Group sum[AT_ONCE] = {0};
        for (int group = 0; group < groups; group++) {
            const float *seen = terms + group * TERMS * TERM + first * GROUP;
#pragma unroll
            for (int channel = 0; channel < GROUP; channel++)
#pragma unroll
                for (int t = 0; t < AT_ONCE; t++)
                    sum[t] += weights[group * GROUP + channel] * seen[t * GROUP + channel];
        }
#pragma unroll
        for (int t = 0; t < AT_ONCE; t++)
            ((Group *)sums)[first + t] = sum[t];
    }
}

INLINE void fetch(const float *from, int floats) {
    for (int done = 0; done < floats; done += 64 / sizeof(float))
        __builtin_prefetch(from + done, 0, 2);
}

/* Memory would idle during the products. This fetches one row of a tile's output, and of the input a block on. */
INLINE void fetch_row(Convolution of, Tile tile, int y) {
    Sum next = moved(of.input, of.width, (Tile){0, tile.x + BLOCK * TILE, tile.row + y + 1}, 0);
    fetch(of.output + place_of(tile.row + y, tile.x, of.width, 0, of.addend.channels), TILE * of.addend.channels);
    fetch(next.pixels, TILE * next.channels);
    fetch(next.others, next.others ? TILE * next.channels >> next.doublings : 0);
}

/* Makes the tiles from `first` up to `end`. */
static __attribute__((noinline)) void convolve(const Instruction *given, char *const *buffers, int first, int end) {
    const Convolution of = convolution_of(given, (float *const *)buffers);
    int inputs = of.input.channels, outputs = of.addend.channels, groups = (inputs + GROUP - 1) / GROUP;
    _Alignas(64) float terms[groups * TERMS * TERM], sums[TERMS * TERM];
    for (; first < end; first += BLOCK) {
        Tile tiles[BLOCK];
        int is_inside[BLOCK];
        for (int t = 0; t < BLOCK; t++) {
            Tile tile = tiles[t] = tile_at(of, MIN(first + t, end - 1));
            is_inside[t] = has_pixel(of, tile, -1, -1) && has_pixel(of, tile, TILE, TILE);
            for (int done = 0; done < groups * GROUP; done += LANES) {
                int group = done / GROUP, channel = MIN(group * GROUP, inputs - GROUP) + done % GROUP;
                float *to = terms + group * TERMS * TERM + t * GROUP + done % GROUP;
                is_inside[t] ? transform(to, of, tile, channel, 1) : transform(to, of, tile, channel, 0);
            }
        }
        const Group *weights = (const Group *)of.weights;
        for (int done = 0, row = 0; done < outputs; done += GROUP, weights++) {
            for (int term = 0; term < TERMS; term++, row++, weights += groups * GROUP) {
                if (row < BLOCK * TILE)
                    fetch_row(of, tiles[row / TILE], row % TILE);
                multiply(sums + term * TERM, terms + term * TERM, weights, groups);
            }
            for (int t = 0; t < MIN(end - first, BLOCK); t++)
                for (int part = 0; part < GROUP; part += LANES) {
                    const float *from = sums + t * GROUP + part;
                    Floats bias = load((const float *)weights + part);
                    int channel = MIN(done, outputs - GROUP) + part;
                    is_inside[t] ? restore(from, bias, of, tiles[t], channel, 1)
                                 : restore(from, bias, of, tiles[t], channel, 0);
                }
        }
    }
}
