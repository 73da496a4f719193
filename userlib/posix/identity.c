// SPDX-License-Identifier: MIT
/* A guest's id, name and attributes. */
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "guests.h"
#include "settle.h"

/* The child of vfork() shares what own_tid() remembers. */
INTERCEPT pid_t gettid(void)
{
	return this_guest() || own_task() ? own_tid() : (pid_t)kloom__syscall(SYS_gettid);
}

/* For those who look from outside, and so it may fail. */
static void name_thread(pid_t tid, const char *name)
{
	char path[48];
	long fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/comm", tid);
	fd = kloom__syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CLOEXEC);
	kloom__syscall(SYS_write, fd, name, strlen(name));
	kloom__syscall(SYS_close, fd);
}

INTERCEPT int pthread_setname_np(pthread_t thread, const char *name)
{
	struct guest *guest = guest_of(thread);

	if (!guest)
		return LIBC(pthread_setname_np)(thread, name);
	if (strlen(name) >= sizeof(guest->name))
		return ERANGE;
	if (!rename_guest(guest, name))
		return ENOENT;
	if (guest->state == SETTLED)
		name_thread(guest->real_tid, name);
	return 0;
}

INTERCEPT int pthread_getname_np(pthread_t thread, char *name, size_t size)
{
	const struct guest *guest = guest_of(thread);

	if (!guest)
		return LIBC(pthread_getname_np)(thread, name, size);
	if (size < sizeof(guest->name))
		return ERANGE;
	return read_name(guest, name) ? 0 : ENOENT;
}

static bool changes_rights(long option)
{
	return option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS ||
	       option == PR_CAPBSET_DROP || option == PR_CAP_AMBIENT || option == PR_SET_KEEPCAPS ||
	       option == PR_SET_SECUREBITS || option == PR_SET_SPECULATION_CTRL;
}

static long control_thread(long option, long first, long second, long third, long fourth)
{
	struct guest *guest = this_guest();

	if (guest && first && option == PR_SET_NAME)
		rename_guest(guest, (const char *)first);
	if (guest && first && option == PR_GET_NAME)
		read_name(guest, (char *)first);
	if (if_task(guest) && first && (option == PR_SET_NAME || option == PR_GET_NAME))
		return 0;
	if (changes_rights(option) || option == PR_SET_PDEATHSIG)
		settle("prctl");
	stands_apart |= changes_rights(option);
	return kloom__syscall(SYS_prctl, option, first, second, third, fourth);
}

INTERCEPT int prctl(int option, ...)
{
	long arguments[4];
	va_list rest;

	va_start(rest, option);
	for (int i = 0; i < 4; i++)
		arguments[i] = va_arg(rest, long);
	va_end(rest);
	return (int)with_errno(
		control_thread(option, arguments[0], arguments[1], arguments[2], arguments[3]));
}

/* The control block is in the stack's last page, as on a thread. */
INTERCEPT int pthread_getattr_np(pthread_t thread, pthread_attr_t *attr)
{
	const struct guest *guest = guest_of(thread);
	struct sched_param parameters;
	cpu_set_t cpus;
	uintptr_t top;
	int policy, error;

	if (!guest)
		return LIBC(pthread_getattr_np)(thread, attr);
	top = (thread | (getpagesize() - 1)) + 1;
	error = pthread_attr_init(attr) ?:
					  pthread_attr_setstack(attr, guest->stack_bottom,
								top - (uintptr_t)guest->stack_bottom);
	if (error)
		return error;
	pthread_attr_setguardsize(attr, guest->guard_size);
	if (guest->handle == DETACHED)
		pthread_attr_setdetachstate(attr, PTHREAD_CREATE_DETACHED);
	if (!pthread_getschedparam(thread, &policy, &parameters)) {
		pthread_attr_setschedpolicy(attr, policy);
		pthread_attr_setschedparam(attr, &parameters);
	}
	if (pthread_getaffinity_np(thread, sizeof(cpus), &cpus))
		return 0;
	return pthread_attr_setaffinity_np(attr, sizeof(cpus), &cpus);
}
