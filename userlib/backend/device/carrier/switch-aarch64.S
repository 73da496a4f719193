/* SPDX-License-Identifier: MIT */
/*
 * The stub: saves the caller's registers, makes an ioctl that may return on another task's stack,
 * and restores the registers that it finds there. The frame is struct kloom__frame in arch.h, and
 * the thread-local fields are those of struct kloom__thread.
 *
 * The carrier passes in a register from the record of the task that leaves to the record of the
 * task that arrives. It is stored there before that record becomes current. If the new task needs
 * another thread pointer, the module loads it along with the stack pointer.
 */
#include <sys/syscall.h>

#include "stub.h"

#define FRAME_SIZE 208

.macro	save first, second, offset
	stp	\first, \second, [sp, #\offset]
	.cfi_rel_offset \first, \offset
	.cfi_rel_offset \second, \offset + 8
.endm

	.text
	.globl	kloom__switch_from_home, kloom__switch_from_task
	.hidden	kloom__switch_from_home, kloom__switch_from_task
	.type	kloom__switch_from_task, %function
	.p2align 4
kloom__switch_from_home:
	.cfi_startproc
	mov	x6, #0
	b	5f
kloom__switch_from_task:
	mov	x6, #-1
5:	sub	sp, sp, #FRAME_SIZE
	.cfi_def_cfa_offset FRAME_SIZE
	save	x29, x30, 0
	save	x19, x20, 16
	save	x21, x22, 32
	save	x23, x24, 48
	save	x25, x26, 64
	save	x27, x28, 80
	save	d8, d9, 96
	save	d10, d11, 112
	save	d12, d13, 128
	save	d14, d15, 144

	/*
	 * The ioctl changes no register but x0 and sp, so x1 to x5 and x12 to x15 keep their
	 * values.
	 */
	mrs	x9, tpidr_el0
	adrp	x5, :gottprel:kloom__thread
	ldr	x5, [x5, #:gottprel_lo12:kloom__thread]
	add	x9, x9, x5
	ldp	x10, x11, [x9]
	and	x10, x10, x6
	mrs	x12, fpsr
	mrs	x13, fpcr

	ldr	w14, [x11]
	stp	x10, x14, [sp, #176]
	stp	x13, x12, [sp, #192]
	mov	x15, x2
	mov	x2, x0
	adrp	x0, kloom__device
	ldr	w0, [x0, #:lo12:kloom__device]
	cbz	x10, 2f
	mov	w14, #0x101
	strh	w14, [x9, #KLOOM__THREAD_IS_USED]	/* and is_switching */
	ldr	x15, [x10, #KLOOM__RECORD_CARRIER]
	mov	x14, sp
	str	x14, [x10, #KLOOM__RECORD_SP]
	ldr	w14, [x15, #KLOOM__CARRIER_EXECUTOR]
	adrp	x0, kloom__clones
	add	x0, x0, #:lo12:kloom__clones
	ldr	w0, [x0, x14, lsl #2]
2:	mov	w3, w0
	mov	x4, x10
	mov	x8, #SYS_ioctl
	svc	#0

	.globl	kloom__switched
	.hidden	kloom__switched
kloom__switched:
	mrs	x9, tpidr_el0
	add	x9, x9, x5
	ldr	x11, [x9, #8]
	ldp	x10, x14, [sp, #176]
	cbnz	x10, 6f
	/*
	 * A thread that is tied to a pthread comes home with that pthread's storage, which must not
	 * change.
	 */
	ldr	x6, [x9, #KLOOM__THREAD_STACK_TOP]
	cbz	x6, 4f
	b	7f
6:	str	x15, [x10, #KLOOM__RECORD_CARRIER]
4:	str	x10, [x9]
	strb	wzr, [x9, #KLOOM__THREAD_IS_SWITCHING]
7:	str	w14, [x11]
	/* Writing fpcr and fpsr is slow on many cores, and they seldom differ between tasks. */
	ldp	x14, x15, [sp, #192]
	cmp	x13, x14
	ccmp	x12, x15, #0, eq
	b.eq	1f
	msr	fpcr, x14
	msr	fpsr, x15
1:
	ldp	x29, x30, [sp]
	ldp	x19, x20, [sp, #16]
	ldp	x21, x22, [sp, #32]
	ldp	x23, x24, [sp, #48]
	ldp	x25, x26, [sp, #64]
	ldp	x27, x28, [sp, #80]
	ldp	d8, d9, [sp, #96]
	ldp	d10, d11, [sp, #112]
	ldp	d12, d13, [sp, #128]
	ldp	d14, d15, [sp, #144]
	add	sp, sp, #FRAME_SIZE
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	tbnz	x0, #63, 3f
	ret

	/*
	 * An error. If there was a switch, the request in the registers is another task's and must
	 * not be repeated, so pass -1 as the descriptor.
	 */
3:	cmp	x4, x10
	csinv	w3, w3, wzr, eq
	stp	x0, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	.cfi_rel_offset x30, 8
	stp	x2, x1, [sp, #16]
	mov	w1, w3
	bl	kloom__request_needs_retry
	mov	w3, w0
	ldp	x0, x1, [sp, #16]
	ldp	x2, x30, [sp], #32
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	tbnz	w3, #0, kloom__switch_from_task
	mov	x0, x2
	ret
	.cfi_endproc
	.size	kloom__switch_from_task, . - kloom__switch_from_task

	.section .note.GNU-stack, "", %progbits
