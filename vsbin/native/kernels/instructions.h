/* Runs a kernel's instructions on one stretch of a row. A register holds a value for each pixel of it.
 *
 * backends/fused/program.py says what each does, and setup.py makes program.h from it. */

#pragma once
#include "filters.h"
#include "sampling.h"

typedef Floats Register[STRETCH / LANES];

INLINE void execute(const Instruction *instruction, char *const *buffers, Register *registers, Stretch at) {
    const int32_t *operands = instruction->operands, *counts = instruction->counts;
    const float *numbers = instruction->numbers;
    const Floats *a = registers[operands[0]], *b = registers[operands[1]], *c = registers[operands[2]];
    const Floats *d = registers[operands[3]];
    Floats *to = registers[instruction->result];
    char *memory = buffers[instruction->buffer] + instruction->offset;
    Plane plane = {(float *)memory, instruction->height, instruction->width};
    const float k0 = numbers[0], k1 = numbers[1], k2 = numbers[2], k3 = numbers[3], k4 = numbers[4];

#define POINTWISE(op, value)                               \
    case op:                                               \
        EACH_VECTOR(at) {                                  \
            Floats x = a[v] * k0 + k1, y = b[v] * k2 + k3; \
            to[v] = (value);                               \
        }                                                  \
        break

    switch ((Op)instruction->op) {
        POINTWISE(ADD, a[v] * k0 + b[v] * k2);
        POINTWISE(MULTIPLY, x * y);
        POINTWISE(MULTIPLY_ADD, x * y + c[v] * k4);
        POINTWISE(DIVIDE, x / y);
        POINTWISE(LESSER, MIN(x, y));
        POINTWISE(GREATER, MAX(x, y));
        POINTWISE(PACK, (Floats)(to_bf16(x) | to_bf16(y) << 16));
        POINTWISE(CLAMP, clamped(x, k2, k3));
        POINTWISE(ABSOLUTE, __builtin_elementwise_abs(x));
        POINTWISE(ROOT, __builtin_elementwise_sqrt(x));
        POINTWISE(EXPONENTIAL, exponential(x));
        POINTWISE(LOGARITHM, logarithm(x));
        POINTWISE(IS_POSITIVE, x > 0 ? (Floats)1 : (Floats)0);
        POINTWISE(FILL, k0);
        POINTWISE(LATTICE, (lanes() & 1) == counts[0] ? (Floats)(at.y % 2 == counts[1] ? 1.0f : 0) : (Floats)0);
        POINTWISE(BROADCAST, *plane.pixels);
        case SHIFT: shift(to, plane, at, counts[0], counts[1]); break;
        case BLUR: blur(to, plane, at, numbers, counts[0]); break;
        case SUM_POOL: pool(to, plane, at, counts[0], counts[1], 1); break;
        case MAX_POOL: pool(to, plane, at, counts[0], counts[1], 0); break;
        case RESIZE: resize(to, plane, at, numbers); break;
        case LINEAR_SAMPLE: sample(to, plane, at, a, b, numbers, 2); break;
        case CUBIC_SAMPLE: sample(to, plane, at, a, b, numbers, 4); break;
        case STORE: store(plane, a, at, k0, k1); break;
        case INTERLEAVE: interleave(plane, (const Floats *[]){a, b, c, d}, at, counts[0], counts[1]); break;
        case CONVOLVE: break; /* It works on tiles, and never comes here. */
    }
}
