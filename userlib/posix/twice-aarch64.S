/* SPDX-License-Identifier: MIT */
/*
 * Functions that return twice can have no frame of the layer's above them. Each stub calls a function
 * with its arguments, and jumps to the one that this gives.
 */

.macro	stand_in name, before
	.globl	\name
	.type	\name, %function
\name:
	.cfi_startproc
	stp	x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	.cfi_rel_offset x30, 8
	stp	x0, x1, [sp, #16]
	bl	\before
	mov	x16, x0
	ldp	x0, x1, [sp, #16]
	ldp	x29, x30, [sp], #32
	.cfi_def_cfa_offset 0
	.cfi_restore x30
	br	x16
	.cfi_endproc
	.size	\name, . - \name
.endm

	.text
	stand_in __sigsetjmp, before_sigsetjmp
	stand_in vfork, before_vfork

	.section .note.GNU-stack, "", %progbits
