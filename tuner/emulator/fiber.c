/* The switch between fibers. It saves only the registers that a callee must keep. A new fiber's
 * stack looks as if it had been suspended just ahead of fiber_start, with its entry and its
 * argument in two of those registers. */
#include "tuner/emulator/fiber.h"

#include <stdint.h>
#include <string.h>

#define ROUTINE(name) ".p2align 4\n.globl " name "\n.hidden " name "\n" name ":\n"

/* clang-format off */
#if defined(__x86_64__)
enum { FRAME_WORDS = 7, ENTRY_WORD = 4, ARGUMENT_WORD = 5, RETURN_WORD = 6 };
__asm__(".pushsection .text\n"
        ROUTINE("fiber_switch")
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ROUTINE("fiber_start")
        "mov %rbp, %rdi; xor %ebp, %ebp; call *%rbx\n"
        ".popsection");
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, ENTRY_WORD = 0, ARGUMENT_WORD = 1, RETURN_WORD = 11 };
#define PAIRS(move)                                                                      \
    move " x19, x20, [sp]\n"      move " x21, x22, [sp, 16]\n"  move " x23, x24, [sp, 32]\n" \
    move " x25, x26, [sp, 48]\n"  move " x27, x28, [sp, 64]\n"  move " x29, x30, [sp, 80]\n" \
    move " d8, d9, [sp, 96]\n"    move " d10, d11, [sp, 112]\n" move " d12, d13, [sp, 128]\n" \
    move " d14, d15, [sp, 144]\n"
__asm__(".pushsection .text\n"
        ROUTINE("fiber_switch")
        "sub sp, sp, 160\n" PAIRS("stp")
        "mov x2, sp\n str x2, [x0]\n ldr x2, [x1]\n mov sp, x2\n"
        PAIRS("ldp") "add sp, sp, 160\n"
        "ret\n"
        ROUTINE("fiber_start")
        "mov x0, x20\n blr x19\n"
        ".popsection");
#else
#error "the emulator's fibers need x86-64 or AArch64"
#endif
/* clang-format on */

void fiber_start(void);

void fiber_prepare(struct fiber *fiber, void *top, void (*entry)(void *), void *argument)
{
    uintptr_t *frame = (uintptr_t *)top - FRAME_WORDS;
    memset(frame, 0, FRAME_WORDS * sizeof *frame);
    frame[ENTRY_WORD] = (uintptr_t)entry;
    frame[ARGUMENT_WORD] = (uintptr_t)argument;
    frame[RETURN_WORD] = (uintptr_t)fiber_start;
    fiber->stack_pointer = frame;
}
