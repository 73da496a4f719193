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
	.type	thread_entry, %function
thread_entry:
	.cfi_startproc
	.cfi_undefined x30
	svc	#0
	mov	x4, x0
	adrp	x0, doorbell
	add	x0, x0, #:lo12:doorbell
	mov	x1, #WAKE_PRIVATE
	mov	x2, #0
	mov	x3, #DOORBELL_REPORT
	mov	x8, #SYS_futex
	svc	#0
	brk	#0
	.cfi_endproc
	.size	thread_entry, . - thread_entry

	.section .note.GNU-stack, "", %progbits
