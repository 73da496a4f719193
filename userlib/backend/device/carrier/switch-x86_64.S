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

.macro	save register
	push	\register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
.endm

.macro	restore register
	pop	\register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
.endm

/*
 * Makes the record in rcx current. rcx is 0 when the thread comes home. A thread that is tied to a
 * pthread comes home with that pthread's storage, which must not change.
 */
.macro	arrive
	jrcxz	8f
	mov	%r9, KLOOM__RECORD_CARRIER(%rcx)
5:	mov	%rcx, %fs:(%r8)
	movb	$0, %fs:KLOOM__THREAD_IS_SWITCHING(%r8)
7:	restore	%r15
	restore	%r14
	restore	%r13
	restore	%r12
	restore	%rbx
	restore	%rbp
.endm

.macro	arrive_at_home
8:	cmpq	$0, %fs:KLOOM__THREAD_STACK_TOP(%r8)
	je	5b
	jmp	7b
.endm

	.text
	.globl	kloom__switch_from_home
	.hidden	kloom__switch_from_home
	.type	kloom__switch_from_home, @function
kloom__switch_from_home:
	.cfi_startproc
	mov	kloom__thread@gottpoff(%rip), %r8
	xor	%ecx, %ecx
	mov	%rdx, %r9
	mov	%rdi, %rdx
	mov	kloom__device(%rip), %edi
	jmp	1f
	.cfi_endproc
	.size	kloom__switch_from_home, . - kloom__switch_from_home

	.globl	kloom__switch_from_task
	.hidden	kloom__switch_from_task
	.type	kloom__switch_from_task, @function
	.p2align 4
kloom__switch_from_task:
	.cfi_startproc
	mov	kloom__thread@gottpoff(%rip), %r8
	mov	%fs:(%r8), %rcx
	movw	$0x101, %fs:KLOOM__THREAD_IS_USED(%r8)	/* and is_switching */
	mov	KLOOM__RECORD_CARRIER(%rcx), %r9
	mov	%rdi, %rdx
	mov	KLOOM__CARRIER_EXECUTOR(%r9), %eax
	lea	kloom__clones(%rip), %rdi
	mov	(%rdi, %rax, 4), %edi
1:	save	%rbp
	save	%rbx
	save	%r12
	save	%r13
	save	%r14
	save	%r15

	/* The ioctl leaves r8 to r10 and r12 as they are, even if it switches. */
	mov	%fs:8(%r8), %rbx
	mov	%rcx, %r12

	push	%rcx
	.cfi_adjust_cfa_offset 8
	sub	$32, %rsp
	.cfi_adjust_cfa_offset 32
	mov	(%rbx), %eax
	mov	%eax, 24(%rsp)
	fnstcw	20(%rsp)
	fnstsw	22(%rsp)
	stmxcsr	16(%rsp)
	mov	20(%rsp), %r10d
	jrcxz	9f
	mov	%rsp, KLOOM__RECORD_SP(%rcx)

9:	mov	$SYS_ioctl, %eax
	syscall

	.globl	kloom__switched
	.hidden	kloom__switched
kloom__switched:
	ldmxcsr	16(%rsp)
	cmp	20(%rsp), %r10d
	jne	3f
	.cfi_remember_state
2:	mov	24(%rsp), %ecx
	mov	%fs:8(%r8), %rbx
	mov	%ecx, (%rbx)
	add	$32, %rsp
	.cfi_adjust_cfa_offset -32
	pop	%rcx
	.cfi_adjust_cfa_offset -8
	test	%rax, %rax
	js	4f
	.cfi_remember_state
	arrive
	ret

	.cfi_restore_state
	arrive_at_home

	/*
	 * An error. If there was a switch, the request in the registers is another task's and must
	 * not be repeated, so pass -1 as the descriptor.
	 */
4:	cmp	%rcx, %r12
	je	6f
	mov	$-1, %edi
	.cfi_remember_state
6:	arrive
	save	%rax
	save	%rsi
	save	%rdx
	mov	%edi, %esi
	mov	%rax, %rdi
	call	kloom__request_needs_retry
	test	%al, %al
	restore	%rdx
	mov	%rdx, %rdi
	restore	%rsi
	restore	%rax
	jnz	kloom__switch_from_task
	ret

	.cfi_restore_state
	arrive_at_home

	/* The x87 status can be loaded only with the whole environment, which is slow. */
	.cfi_restore_state
3:	fnstenv	-32(%rsp)
	mov	20(%rsp), %ecx
	mov	%cx, -32(%rsp)
	shr	$16, %ecx
	mov	%cx, -28(%rsp)
	fldenv	-32(%rsp)
	jmp	2b
	.cfi_endproc
	.size	kloom__switch_from_task, . - kloom__switch_from_task

	.section .note.GNU-stack, "", @progbits
