/* SPDX-License-Identifier: MIT */
/*
 * The module enters this with the task's stack pointer and next instruction as the last two
 * arguments. They and the link register are saved where the unwind information says that they are.
 */
	.text
	.globl	kloom__upcall_entry
	.hidden	kloom__upcall_entry
	.type	kloom__upcall_entry, %function
kloom__upcall_entry:
	.cfi_startproc
	.cfi_signal_frame
	.cfi_return_column 32
	.cfi_def_cfa x2, 0
	.cfi_register 32, x3
	stp	x2, x3, [sp, #-32]!
	str	x30, [sp, #16]
	.cfi_escape 0x0f, 3, 0x8f, 0, 0x06	/* the frame begins at [sp] */
	.cfi_escape 0x10, 32, 2, 0x8f, 8	/* pc is at sp + 8 */
	.cfi_escape 0x10, 30, 2, 0x8f, 16	/* x30 is at sp + 16 */
	bl	kloom__upcall_run
	brk	#0
	.cfi_endproc
	.size	kloom__upcall_entry, . - kloom__upcall_entry

/* The module enters this in place of a pthread's exit. */
	.globl	kloom__exit_entry
	.hidden	kloom__exit_entry
	.type	kloom__exit_entry, %function
kloom__exit_entry:
	.cfi_startproc
	.cfi_undefined x30
	mov	x29, #0
	bl	kloom__pthread_exited
	brk	#0
	.cfi_endproc
	.size	kloom__exit_entry, . - kloom__exit_entry

	.section .note.GNU-stack, "", %progbits
