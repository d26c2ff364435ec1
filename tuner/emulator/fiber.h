/* Fibers: stacks that take turns on one thread, with no system call in a switch. */
#pragma once

struct fiber {
    void *stack_pointer;
};

/* Makes the first switch to `fiber` call `entry`, which must not return. `top` is aligned to 16. */
void fiber_prepare(struct fiber *fiber, void *top, void (*entry)(void *), void *argument);

/* Suspends the caller as `from`, and resumes `to`. */
void fiber_switch(struct fiber *from, const struct fiber *to);
