// SPDX-License-Identifier: MIT
/* elfutils unwinds threads, so each task in turn is made to look like a thread. */
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "command.h"
#include "output.h"
#include "unwind.h"
#include "userlib/base/arch.h"

#define CACHE_SIZE 1024

struct unwinder {
	const struct process *process;
	Dwfl *dwfl;
	const struct task *task;
	struct backtrace *backtrace;
	unsigned int signal_frames; /* still to be passed, before the task's own frames */
	bool goes_on; /* the next part of the walk starts from the registers below */
	struct user_regs_struct interrupted; /* from unwind_from(), or out of a signal's frame */
	uint64_t cached_at;
	char cache[CACHE_SIZE];
};

/* The arrays are in the order of DWARF's register numbers. */
#if defined(__x86_64__)
static bool set_from_frame(Dwfl_Thread *thread, const struct kloom__frame *frame, uint64_t sp)
{
	const Dwarf_Word registers[] = {
		[3] = frame->rbx, [6] = frame->rbp, sp,		[12] = frame->r12,
		frame->r13,	  frame->r14,	    frame->r15,
	};

	dwfl_thread_state_register_pc(thread, (uintptr_t)frame->resume - 1);
	return dwfl_thread_state_registers(thread, 0, 16, registers);
}

static bool set_from_thread(Dwfl_Thread *thread, const struct user_regs_struct *from)
{
	const Dwarf_Word registers[] = {
		from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
		from->rbp, from->rsp, from->r8,	 from->r9,  from->r10, from->r11,
		from->r12, from->r13, from->r14, from->r15,
	};

	dwfl_thread_state_register_pc(thread, from->rip);
	return dwfl_thread_state_registers(thread, 0, 16, registers);
}

/* libc describes its return from a handler, so elfutils needs no help. */
static bool read_signal_frame(struct unwinder *unwinder, Dwfl_Frame *frame, Dwarf_Addr pc)
{
	(void)unwinder, (void)frame, (void)pc;
	return false;
}
#else
static bool set_from_frame(Dwfl_Thread *thread, const struct kloom__frame *frame, uint64_t sp)
{
	Dwarf_Word registers[] = { [29] = frame->x29, (uintptr_t)frame->resume, sp };

	memcpy(&registers[19], frame->x19_to_x28, sizeof(frame->x19_to_x28));
	dwfl_thread_state_register_pc(thread, (uintptr_t)frame->resume - 4);
	return dwfl_thread_state_registers(thread, 0, 32, registers);
}

static bool set_from_thread(Dwfl_Thread *thread, const struct user_regs_struct *from)
{
	Dwarf_Word registers[32] = { [31] = from->sp };

	memcpy(registers, from->regs, sizeof(from->regs));
	dwfl_thread_state_register_pc(thread, from->pc);
	return dwfl_thread_state_registers(thread, 0, 32, registers);
}

/* The vDSO's return from a handler has no unwind information, and is known by its code. */
static bool read_signal_frame(struct unwinder *unwinder, Dwfl_Frame *frame, Dwarf_Addr pc)
{
	const uint64_t sigreturn = 0xd4000001d2801168; /* mov x8, #139; svc #0 */
	const size_t offset = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
	const char *object = dwfl_module_info(dwfl_addrmodule(unwinder->dwfl, pc), NULL, NULL, NULL,
					      NULL, NULL, NULL, NULL);
	Dwarf_Word code, sp;

	/* Each read is a system call, and nearly all frames are in files. */
	if (object && object[0] == '/')
		return false;
	return process_read(unwinder->process, pc, &code, sizeof(code)) && code == sigreturn &&
	       !dwfl_frame_reg(frame, 31, &sp) &&
	       process_read(unwinder->process, sp + offset, &unwinder->interrupted,
			    sizeof(unwinder->interrupted));
}
#endif

static bool set_registers(Dwfl_Thread *thread, void *data)
{
	struct unwinder *unwinder = data;
	const struct kloom_ioc_task *task;
	struct user_regs_struct registers;
	struct iovec vector = { &registers, sizeof(registers) };
	struct kloom__frame frame;

	if (unwinder->goes_on) {
		unwinder->goes_on = false;
		return set_from_thread(thread, &unwinder->interrupted);
	}
	task = &unwinder->task->kernel;
	if (task->sp)
		return process_read(unwinder->process, task->sp, &frame, sizeof(frame)) &&
		       set_from_frame(thread, &frame, task->sp + sizeof(frame));
	return !ptrace(PTRACE_GETREGSET, task->tid, (void *)NT_PRSTATUS, &vector) &&
	       set_from_thread(thread, &registers);
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *data)
{
	struct unwinder *unwinder = data;
	uint64_t offset = address % CACHE_SIZE, start = address - offset;

	(void)dwfl;
	if (!start || offset > CACHE_SIZE - sizeof(*word))
		return process_read(unwinder->process, address, word, sizeof(*word));
	if (start != unwinder->cached_at) {
		if (!process_read(unwinder->process, start, unwinder->cache, CACHE_SIZE))
			return false;
		unwinder->cached_at = start;
	}
	memcpy(word, unwinder->cache + offset, sizeof(*word));
	return true;
}

static pid_t only_thread(Dwfl *dwfl, void *data, void **thread_data)
{
	bool was_given = *thread_data;

	*thread_data = data;
	return was_given ? 0 : dwfl_pid(dwfl);
}

/* The names in a process's map are relative to its own root, which may be a container's. */
static int find_object(Dwfl_Module *module, void **pid, const char *name, Dwarf_Addr base,
		       char **file_name, Elf **elf)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/root%s", (int)(intptr_t)*pid, name);
	if (name[0] != '/' || stat(path, &status) || !S_ISREG(status.st_mode))
		return dwfl_linux_proc_find_elf(module, pid, name, base, file_name, elf);
	*file_name = must(strdup(name));
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int note_pid(Dwfl_Module *module, void **module_data, const char *name, Dwarf_Addr base,
		    void *pid)
{
	(void)module, (void)name, (void)base;
	*module_data = pid;
	return DWARF_CB_OK;
}

struct unwinder *unwinder_new(const struct process *process)
{
	static const Dwfl_Callbacks files = {
		.find_elf = find_object,
		.find_debuginfo = dwfl_standard_find_debuginfo,
	};
	static const Dwfl_Thread_Callbacks threads = {
		.next_thread = only_thread,
		.memory_read = read_word,
		.set_initial_registers = set_registers,
	};
	struct unwinder *unwinder = must(calloc(1, sizeof(*unwinder)));
	Dwfl *dwfl = must(dwfl_begin(&files));

	unwinder->process = process;
	unwinder->dwfl = dwfl;
	if (dwfl_linux_proc_report(dwfl, process->pid) || dwfl_report_end(dwfl, NULL, NULL) ||
	    dwfl_getmodules(dwfl, note_pid, (void *)(intptr_t)process->pid, 0) ||
	    !dwfl_attach_state(dwfl, NULL, process->pid, &threads, unwinder))
		errx(STATUS_FAILED, "cannot read the code of process %d: %s", process->pid,
		     dwfl_errmsg(-1));
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	dwfl_end(unwinder->dwfl);
	free(unwinder);
}

static int note_frame(Dwfl_Frame *frame, void *data)
{
	struct unwinder *unwinder = data;
	struct backtrace *backtrace = unwinder->backtrace;
	bool is_exact;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, &is_exact))
		return DWARF_CB_ABORT;
	unwinder->goes_on = read_signal_frame(unwinder, frame, pc);
	is_exact |= unwinder->goes_on;
	if (is_exact && backtrace->depth && unwinder->signal_frames) {
		unwinder->signal_frames--;
		backtrace->depth = 0;
	}
	backtrace->pcs[backtrace->depth++] = pc - !is_exact;
	return backtrace->depth < MAX_DEPTH && !unwinder->goes_on ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void walk(struct unwinder *unwinder, struct backtrace *backtrace)
{
	unwinder->backtrace = backtrace;
	/* The process may have run since the last walk. */
	unwinder->cached_at = 0;
	backtrace->depth = 0;
	do
		dwfl_getthread_frames(unwinder->dwfl, unwinder->process->pid, note_frame, unwinder);
	while (unwinder->goes_on && backtrace->depth < MAX_DEPTH);
}

void unwind(struct unwinder *unwinder, const struct task *task, struct backtrace *backtrace)
{
	bool may_be_preempted = task->kernel.state == KLOOM_STATE_PREEMPTED ||
				task->kernel.state == KLOOM_STATE_QUEUED;

	unwinder->task = task;
	/*
	 * The library preempts a task in a signal handler, or in an upcall whose frame looks the
	 * same. The backtrace leaves those frames out.
	 */
	unwinder->signal_frames = may_be_preempted && !task->pthread_id ? 2 : 0;
	unwinder->goes_on = false;
	walk(unwinder, backtrace);
}

void unwind_from(struct unwinder *unwinder, const struct user_regs_struct *registers,
		 struct backtrace *backtrace)
{
	unwinder->interrupted = *registers;
	unwinder->signal_frames = 0;
	unwinder->goes_on = true;
	walk(unwinder, backtrace);
}

static Dwarf_Word attribute_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

/*
 * Visits each function that was inlined at the place, and leaves *place at the outermost one's
 * call.
 */
static void visit_inlined(Dwfl_Module *module, struct place *place, place_visitor *visit,
			  void *data)
{
	Dwarf_Addr bias;
	Dwarf_Die *unit = dwfl_module_addrdie(module, place->pc, &bias), *innermost, *scopes;
	Dwarf_Files *files;
	int count;

	if (!unit || dwarf_getsrcfiles(unit, &files, NULL) ||
	    dwarf_getscopes(unit, place->pc - bias, &innermost) <= 0)
		return;
	count = dwarf_getscopes_die(innermost, &scopes);
	free(innermost);
	for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		place->function = dwarf_diename(&scopes[i]);
		visit(place, data);
		place->file =
			dwarf_filesrc(files, attribute_of(&scopes[i], DW_AT_call_file), NULL, NULL);
		place->line = (int)attribute_of(&scopes[i], DW_AT_call_line);
	}
	if (count > 0)
		free(scopes);
}

void each_place(struct unwinder *unwinder, uint64_t pc, place_visitor *visit, void *data)
{
	Dwfl_Module *module = dwfl_addrmodule(unwinder->dwfl, pc);
	struct place place = { .pc = pc };

	if (module) {
		place.object = dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
		place.file = dwfl_lineinfo(dwfl_module_getsrc(module, pc), NULL, &place.line, NULL,
					   NULL, NULL);
		visit_inlined(module, &place, visit, data);
		place.function = dwfl_module_addrname(module, pc);
	}
	visit(&place, data);
}
