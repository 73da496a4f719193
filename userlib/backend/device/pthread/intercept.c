// SPDX-License-Identifier: MIT
/*
 * Has the module intercept the process's system calls, unless libkloom-posix has done so already.
 * Then tells the module where the library's code and entry points are.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "doorbell.h"
#include "intercept.h"
#include "own_tls.h"
#include "setxid.h"
#include "upcall.h"
#include "userlib/backend/device/carrier/sys.h"
#include "userlib/backend/objects.h"
#include "userlib/base/linked.h"

IF_LINKED __typeof__(kloom__posix_doorbell) kloom__posix_doorbell;

enum state {
	UNASKED,
	INTERCEPTED,
	REFUSED,
};

static struct {
	pthread_mutex_t lock; /* lets only one task ask */
	_Atomic enum state state;
	long page; /* the mapping that turns interception on, if the library made it */
	uint64_t blocked;
	pid_t manager;
} interception;

static long map_page(void)
{
	const struct kloom_ioc_intercept settings = { .doorbell = (uintptr_t)kloom__doorbell };
	long page = kloom__request(KLOOM_IOC_INTERCEPT, (uintptr_t)&settings) ?:
			    kloom__syscall(SYS_mmap, NULL, getpagesize(), PROT_NONE, MAP_PRIVATE,
					   kloom__device, KLOOM_INTERCEPT_OFFSET);

	if (page > 0) {
		interception.page = page;
		kloom__syscall(SYS_madvise, page, getpagesize(), MADV_DONTFORK);
	}
	return page;
}

static long describe_library(void)
{
	const struct kloom_library library = {
		.start = (uintptr_t)__start_kloom_text,
		.end = (uintptr_t)__stop_kloom_text,
		.upcall_entry = (uintptr_t)kloom__upcall_entry,
		.exit_entry = (uintptr_t)kloom__exit_entry,
		.birth_offset =
			kloom__thread_offset() + (long)offsetof(struct kloom__thread, birth),
		.blocked = interception.blocked,
		.thread_signal = KLOOM__SIGSETXID,
		.flags = kloom__has_posix_library ? KLOOM_LIBRARY_CANCELS : 0,
		.manager = interception.manager,
	};

	return kloom__ring_doorbell(kloom__doorbell, KLOOM_DOORBELL_SERVE_TASKS, (long)&library, 0);
}

/* Gives NULL, or the reason why calls cannot be intercepted. */
static const char *intercept_calls(void)
{
	long result;

	if (kloom__sanitizer_is_linked())
		return "a sanitizer follows each thread";
	result = map_page();
	if (result == -EOPNOTSUPP)
		return "the module's parameter 'dispatch' is off, or the kernel has no tracepoints";
	/*
	 * Under kloom run the mapping fails, since calls are intercepted already with other
	 * settings. So ask the doorbell.
	 */
	if (kloom__ring_doorbell(kloom__doorbell, KLOOM_DOORBELL_HELLO, 0, 0) != 1)
		return result < 0 ? strerrordesc_np((int)-result) :
				    "this kernel does not let a module answer a system call";
	result = describe_library();
	return result ? strerrordesc_np((int)-result) : NULL;
}

static void ask(void)
{
	static bool has_told;
	int saved_errno = errno;
	const char *obstacle = intercept_calls();

	if (obstacle && !has_told)
		dprintf(STDERR_FILENO,
			"kloom: each task without KLOOM_SHARED_TLS takes a thread: %s\n", obstacle);
	has_told |= !!obstacle;
	interception.state = obstacle ? REFUSED : INTERCEPTED;
	errno = saved_errno;
}

bool kloom__calls_are_intercepted(void)
{
	if (__builtin_expect(interception.state == UNASKED, 0)) {
		pthread_mutex_lock(&interception.lock);
		if (interception.state == UNASKED)
			ask();
		pthread_mutex_unlock(&interception.lock);
	}
	return interception.state == INTERCEPTED;
}

void kloom__intercept_begin(bool at_once)
{
	static const int own_doorbell;

	interception = (__typeof__(interception)){ .lock = PTHREAD_MUTEX_INITIALIZER };
	kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &interception.blocked,
		       KLOOM__SIGSET_SIZE);
	interception.blocked &= ~(1ULL << (SIGURG - 1));
	interception.manager = (pid_t)kloom__syscall(SYS_gettid);
	kloom__has_posix_library = kloom__posix_doorbell;
	kloom__doorbell = kloom__has_posix_library ? kloom__posix_doorbell() : &own_doorbell;
	/*
	 * Under kloom run this cannot be put off, or the carriers themselves would be made as
	 * tasks.
	 */
	if (at_once || kloom__ring_doorbell(kloom__doorbell, KLOOM_DOORBELL_HELLO, 0, 0) == 1)
		ask();
}

/*
 * Interception ends only once each other thread that has had a call served has exited, or has had
 * another call served.
 */
void kloom__intercept_end(void)
{
	/* The caller is no manager from now on, so the module must leave its waits alone. */
	interception.manager = 0;
	if (interception.state == INTERCEPTED)
		describe_library();
	if (!interception.page)
		return;
	kloom__syscall(SYS_munmap, interception.page, getpagesize());
	kloom__ring_doorbell(kloom__doorbell, KLOOM_DOORBELL_LEAVE, 0, 0);
}
