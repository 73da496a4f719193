/* SPDX-License-Identifier: MIT */
/*
 * Functions that return twice can have no frame of the layer's above them. Each stub calls a function
 * with its arguments, and jumps to the one that this gives.
 */

.macro	stand_in name, before
	.globl	\name
	.type	\name, @function
\name:
	.cfi_startproc
	push	%rdi
	.cfi_adjust_cfa_offset 8
	push	%rsi
	.cfi_adjust_cfa_offset 8
	push	%rax				/* aligns the stack */
	.cfi_adjust_cfa_offset 8
	call	\before
	mov	8(%rsp), %rsi
	mov	16(%rsp), %rdi
	add	$24, %rsp
	.cfi_adjust_cfa_offset -24
	jmp	*%rax
	.cfi_endproc
	.size	\name, . - \name
.endm

	.text
	stand_in __sigsetjmp, before_sigsetjmp
	stand_in vfork, before_vfork

	.section .note.GNU-stack, "", @progbits
