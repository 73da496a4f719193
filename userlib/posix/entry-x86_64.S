/* SPDX-License-Identifier: MIT */
/*
 * All the user code that the module's own threads run. The module sets the registers for one system
 * call, and the thread reports the result by the doorbell. After a clone, both parent and child
 * report. No stack is used.
 */
#include <sys/syscall.h>

#include "entry.h"

	.text
	.globl	thread_entry
	.hidden	thread_entry
	.type	thread_entry, @function
thread_entry:
	.cfi_startproc
	.cfi_undefined %rip
	syscall
	mov	%rax, %r8
	lea	doorbell(%rip), %rdi
	mov	$WAKE_PRIVATE, %esi
	xor	%edx, %edx
	mov	$DOORBELL_REPORT, %r10d
	mov	$SYS_futex, %eax
	syscall
	ud2
	.cfi_endproc
	.size	thread_entry, . - thread_entry

	.section .note.GNU-stack, "", @progbits
