/* SPDX-License-Identifier: MIT */
/* The outermost frame of every task, a pthread's too. A backtrace ends here. */
	.text
	.type	kloom_task_root, %function
kloom_task_root:
	.cfi_startproc
	.cfi_undefined x30
	.globl	kloom__pthread_entry, kloom__task_entry
	.hidden	kloom__pthread_entry, kloom__task_entry
kloom__pthread_entry:
	mov	x29, #0
kloom__task_entry:
	bl	kloom__task_begin
	brk	#0
	.cfi_endproc
	.size	kloom_task_root, . - kloom_task_root

	.section .note.GNU-stack, "", %progbits
