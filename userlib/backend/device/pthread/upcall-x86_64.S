/* SPDX-License-Identifier: MIT */
/*
 * The module enters this below the red zone, with the task's stack pointer and next instruction as
 * the last two arguments. They are saved where the unwind information says that they are.
 */
	.text
	.globl	kloom__upcall_entry
	.hidden	kloom__upcall_entry
	.type	kloom__upcall_entry, @function
kloom__upcall_entry:
	.cfi_startproc
	.cfi_signal_frame
	.cfi_def_cfa %rdx, 0
	.cfi_register %rip, %rcx
	push	%rcx
	push	%rdx
	.cfi_escape 0x0f, 3, 0x77, 0, 0x06	/* the frame begins at [rsp] */
	.cfi_escape 0x10, 16, 2, 0x77, 8	/* rip is at rsp + 8 */
	fninit		/* the next task expects an empty x87 stack */
	call	kloom__upcall_run
	ud2
	.cfi_endproc
	.size	kloom__upcall_entry, . - kloom__upcall_entry

/* The module enters this in place of a pthread's exit. */
	.globl	kloom__exit_entry
	.hidden	kloom__exit_entry
	.type	kloom__exit_entry, @function
kloom__exit_entry:
	.cfi_startproc
	.cfi_undefined %rip
	xor	%ebp, %ebp
	call	kloom__pthread_exited
	ud2
	.cfi_endproc
	.size	kloom__exit_entry, . - kloom__exit_entry

	.section .note.GNU-stack, "", @progbits
