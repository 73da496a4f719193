// SPDX-License-Identifier: MIT
/* A siginfo_t is a union, whose member follows from the signal and its code: see sigaction(2). */
#include <stdbool.h>
#include <stdint.h>

#include "siginfo.h"

static void copy_sender(struct signalfd_siginfo *flat, const siginfo_t *info)
{
	flat->ssi_pid = info->si_pid;
	flat->ssi_uid = info->si_uid;
}

static void copy_value(struct signalfd_siginfo *flat, const siginfo_t *info)
{
	flat->ssi_int = info->si_int;
	flat->ssi_ptr = (uintptr_t)info->si_ptr;
}

static void copy_event(struct signalfd_siginfo *flat, const siginfo_t *info)
{
	flat->ssi_band = info->si_band;
	flat->ssi_fd = info->si_fd;
}

static bool is_fault(int number)
{
	return number == SIGILL || number == SIGFPE || number == SIGSEGV || number == SIGBUS ||
	       number == SIGTRAP;
}

/*
 * These codes mean something else for each signal. With F_SETSIG, any other signal can carry the
 * codes of SIGIO.
 */
static void copy_by_signal(struct signalfd_siginfo *flat, const siginfo_t *info)
{
	int number = info->si_signo, code = info->si_code;

	if (number == SIGCHLD) {
		copy_sender(flat, info);
		flat->ssi_status = info->si_status;
		flat->ssi_utime = info->si_utime;
		flat->ssi_stime = info->si_stime;
	} else if (number == SIGSYS) {
		flat->ssi_call_addr = (uintptr_t)info->si_call_addr;
		flat->ssi_syscall = info->si_syscall;
		flat->ssi_arch = info->si_arch;
	} else if (is_fault(number)) {
		flat->ssi_addr = (uintptr_t)info->si_addr;
		if (number == SIGBUS && (code == BUS_MCEERR_AR || code == BUS_MCEERR_AO))
			flat->ssi_addr_lsb = info->si_addr_lsb;
	} else {
		copy_event(flat, info);
	}
}

void kloom__flatten_siginfo(struct signalfd_siginfo *flat, const siginfo_t *info)
{
	*flat = (struct signalfd_siginfo){
		.ssi_signo = info->si_signo,
		.ssi_errno = info->si_errno,
		.ssi_code = info->si_code,
	};
	if (info->si_code > SI_USER && info->si_code < SI_KERNEL) {
		copy_by_signal(flat, info);
	} else if (info->si_code == SI_SIGIO) {
		copy_event(flat, info);
	} else if (info->si_code == SI_TIMER) {
		flat->ssi_tid = info->si_timerid;
		flat->ssi_overrun = info->si_overrun;
		copy_value(flat, info);
	} else {
		copy_sender(flat, info);
		if (info->si_code < 0)
			copy_value(flat, info);
	}
}
