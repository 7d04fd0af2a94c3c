/* The fused kernels of the CPU path. Several threads call `work` at once, and share the tasks out among themselves.
 *
 * It is built once for each width of vector. No pixel depends on which thread made it. */

#include <stdatomic.h>

#include "instructions.h"
#include "winograd.h"

#ifdef _WIN32
#include <windows.h>
#define EXPORTED __declspec(dllexport)
#define give_way SwitchToThread
#else
#include <sched.h>
#define EXPORTED
#define give_way sched_yield
#endif

#ifdef __x86_64__
#include <cpuid.h>
#define FLUSH_DENORMALS 0x8040
#endif

/* Looks for work before a thread gives way: about as long as a task takes. On a busy core that costs milliseconds. */
#define PATIENCE 200000

typedef struct {
    _Atomic int32_t taken, done;
} Progress;

static __attribute__((noinline)) void perform(Task task, const Instruction *instructions, char *const *buffers) {
    if (instructions[task.first_instruction].op == CONVOLVE)
        return convolve(instructions + task.first_instruction, buffers, task.top, task.bottom);
    Register registers[task.registers];
    int stretches = (task.width + STRETCH - 1) / STRETCH;
    int pixels = (task.width + stretches * LANES - 1) / (stretches * LANES) * LANES;
    for (int y = task.top; y < task.bottom; y++)
        for (int x = 0; x < task.width; x += pixels)
            for (int index = 0; index < task.instructions; index++) {
                Stretch at = {y, x, MIN(pixels, task.width - x)};
                execute(instructions + task.first_instruction + index, buffers, registers, at);
            }
}

/* Returns once all tasks are done, by whichever thread. */
EXPORTED void work(
    const Task *tasks, int count, const Instruction *instructions, char *const *buffers, Progress *progress) {
#ifdef FLUSH_DENORMALS
    /* Some processors take a hundred times as long over them. */
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | FLUSH_DENORMALS);
#endif
    /* A task is taken only once it can start, so a thread that gives way holds no other up. */
    for (int looks = 0; atomic_load(&progress->done) < count;) {
        int next = atomic_load(&progress->taken);
        int is_ready = next < count && atomic_load(&progress->done) >= tasks[next].waits_for;
        if (is_ready && atomic_compare_exchange_weak(&progress->taken, &next, next + 1)) {
            perform(tasks[next], instructions, buffers);
            atomic_fetch_add(&progress->done, 1);
            looks = 0;
        } else if (++looks > PATIENCE) {
            give_way();
        }
    }
#ifdef FLUSH_DENORMALS
    _mm_setcsr(mode);
#endif
}

EXPORTED const char *source_digest(void) { return DIGEST; }

/* The floats in the widest vector that both the processor and the system support. */
EXPORTED int widest_vector(void) {
#ifdef __x86_64__
    unsigned a, b, c, d, saved, basics = bit_OSXSAVE | bit_FMA, avx2 = bit_AVX2 | bit_BMI | bit_BMI2;
    unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL;
    if (__get_cpuid(1, &a, &b, &c, &d) && (c & basics) == basics && __get_cpuid_count(7, 0, &a, &b, &c, &d)) {
        __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
        if ((b & avx2) == avx2 && (saved & 0x06) == 0x06)
            return (b & avx512) == avx512 && (saved & 0xe0) == 0xe0 ? 16 : 8;
    }
#endif
    return 4;
}
