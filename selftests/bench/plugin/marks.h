/* SPDX-License-Identifier: GPL-2.0-only */
/* How a guest's program tells the plugin when to count: a no-op with one of these as its offset. */
#ifndef BENCH_MARKS_H
#define BENCH_MARKS_H

#define MARK_START 0x316d6c6b
#define MARK_STOP 0x306d6c6b

/* x86-64's nopl OFFSET(%rax,%rax), up to the offset. */
#define MARK_OPCODE 0x0f, 0x1f, 0x84, 0x00

#endif
