// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds out whether a seccomp filter that the program is about to install allows the crew's own
 * system calls, by running the filter in a small interpreter of classic BPF. The answer only
 * protects the program from its own filter. Security does not depend on it, since Linux applies the
 * real filter to every call, whatever is found here.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "dispatch/filter.h"
#include "pthread/crew.h"

struct machine {
	const struct seccomp_data *data;
	u32 a, x, memory[BPF_MEMWORDS];
};

static u32 load(const struct machine *machine, const struct sock_filter *step)
{
	const u32 words = sizeof(*machine->data) / sizeof(u32);

	switch (BPF_MODE(step->code)) {
	case BPF_ABS:
		return ((const u32 *)machine->data)[step->k / sizeof(u32) % words];
	case BPF_MEM:
		return machine->memory[step->k % BPF_MEMWORDS];
	case BPF_LEN:
		return sizeof(*machine->data);
	}
	return step->k;
}

static u32 calculate(unsigned int operation, u32 a, u32 b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return b ? a / b : 0;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << (b & 31);
	case BPF_RSH:
		return a >> (b & 31);
	}
	return -a;
}

static u32 steps_to_skip(const struct sock_filter *step, u32 a, u32 b)
{
	switch (BPF_OP(step->code)) {
	case BPF_JEQ:
		return a == b ? step->jt : step->jf;
	case BPF_JGT:
		return a > b ? step->jt : step->jf;
	case BPF_JGE:
		return a >= b ? step->jt : step->jf;
	case BPF_JSET:
		return a & b ? step->jt : step->jf;
	}
	return step->k;
}

/*
 * The loop ends because every jump goes forward. The result for a malformed program does not
 * matter, since Linux will refuse to install it.
 */
static u32 run(const struct sock_fprog *program, const struct seccomp_data *data)
{
	struct machine machine = { data };
	struct sock_filter step;

	for (u64 next = 0; next < program->len; next++) {
		u32 operand;

		if (copy_from_user(&step, &program->filter[next], sizeof(step)))
			break;
		operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;
		switch (BPF_CLASS(step.code)) {
		case BPF_LD:
			machine.a = load(&machine, &step);
			break;
		case BPF_LDX:
			machine.x = load(&machine, &step);
			break;
		case BPF_ST:
		case BPF_STX:
			machine.memory[step.k % BPF_MEMWORDS] =
				BPF_CLASS(step.code) == BPF_ST ? machine.a : machine.x;
			break;
		case BPF_ALU:
			machine.a = calculate(BPF_OP(step.code), machine.a, operand);
			break;
		case BPF_JMP:
			next += steps_to_skip(&step, machine.a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
		default:
			if (BPF_MISCOP(step.code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
	return SECCOMP_RET_ALLOW;
}

static bool allows(const struct kloom_process *process, const struct sock_fprog *program,
		   struct kloom_call call)
{
	struct seccomp_data data = {
		.nr = call.nr,
		.arch = syscall_get_arch(current),
		.instruction_pointer = process->settings.thread_entry + KLOOM_CALL_INSTRUCTION_SIZE,
	};
	u32 action;

	memcpy(data.args, call.args, sizeof(data.args));
	action = run(program, &data) & SECCOMP_RET_ACTION_FULL;
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

/*
 * The crew's clone is tested only if the filter will apply to a crew that exists already. A crew
 * that starts later uses the same clone that the program has just got past the filter.
 */
int kloom_prepare_for_filter(struct kloom_member *member)
{
	const struct kloom_call *call = &member->call;
	bool is_for_all = call->nr == __NR_seccomp && call->args[1] & SECCOMP_FILTER_FLAG_TSYNC;
	struct kloom_process *process = member->process;
	int error = kloom_crew_stop_if_idle(process);
	bool reaches_crew = is_for_all && READ_ONCE(process->state) != KLOOM_CREW_NONE;
	struct sock_fprog program;

	if (error || !(process->settings.flags & KLOOM_INTERCEPT_PTHREADS) ||
	    copy_from_user(&program, kloom_call_pointer(call, 2), sizeof(program)) ||
	    program.len > BPF_MAXINSNS)
		return error;
	if (allows(process, &program, kloom_crew_report_call(process)) &&
	    allows(process, &program, (struct kloom_call){ __NR_exit }) &&
	    (!reaches_crew || allows(process, &program, kloom_crew_clone_call(process))))
		return 0;

	kloom_process_tell(process, KLOOM_NOTICE_FILTER);
	WRITE_ONCE(process->makes_tasks, false);
	return reaches_crew ? kloom_crew_disband(process, call->nr) : 0;
}
