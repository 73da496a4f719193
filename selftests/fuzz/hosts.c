// SPDX-License-Identifier: GPL-2.0-only
/* Programs whose system calls are caught: their page, their rings and errands, and their visitors. */
#include <setjmp.h>
#include <sys/ptrace.h>

#include "fuzz.h"
#include "lib/hosting.h"

#define HOST_PAGES ((char *)0x4000000000)
#define NOWHERE 0x5000000000

struct role role;

static void *tally;
static pid_t first_process;
static __thread jmp_buf *errand_exit;

struct role role_of(const struct program *program)
{
	unsigned int state = ~program->seed, lot = (unsigned int)rand_r(&state) % 8;

	return (struct role){
		.is_host = lot >= 3,
		.serves_native_tasks = lot == 3,
		.is_reckless = lot >= 3 && rand_r(&state) % 4 == 0,
	};
}

static void spoil(struct kloom_ioc_host *settings)
{
	__u64 *addresses[] = { &settings->bell, &settings->thread_entry, &settings->clone_args,
			       &settings->clone_args };

	if (one_in(4))
		settings->flags = ONE_OF(0, 2, -1);
	else
		*addresses[below(ARRAY_SIZE(addresses))] = ONE_OF(0, NOWHERE, NOWHERE, -4096);
}

static void *pick_page(void)
{
	return HOST_PAGES + below(2) * getpagesize();
}

static void ask_to_be_host(int device)
{
	struct kloom_ioc_host settings =
		*HOST(.executors = ONE_OF(0, 1, 1, 2, 5), .quota = below(3),
		      .tally = ONE_OF(0, (intptr_t)tally, (intptr_t)tally, (intptr_t)ARENA, -4096));

	if (role.is_reckless && one_in(4))
		spoil(&settings);
	raw(device, KLOOM_IOC_HOST, &settings);
	syscall(SYS_mmap, pick_page(), getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_FIXED, device,
		KLOOM_HOST_OFFSET);
}

/* Its wait may make the thread another task. It resumes its own call all the same. */
__attribute__((noinline, noreturn)) static void run_errand(unsigned long token)
{
	long result;

	do {
		if (!one_in(4))
			wait_for_call();
		if (one_in(30))
			break;
		result = ring(KLOOM_RING_RESUME, token,
			      ONE_OF(0, 0, 0, 0, -ECANCELED, -ECANCELED, -EBUSY, -EOWNERDEAD));
	} while (result == -EAGAIN);
	longjmp(*errand_exit, 1);
}

ERRAND_ENTRY static void enter_errand(unsigned long token)
{
	leave_errand_storage();
	run_errand(token);
}

/* The answer to a preemption needs the thread's own storage, so it has to wait meanwhile. */
static long try_as_errand(long nr, const long args[6])
{
	volatile long result = -EINTR;
	sigset_t preemptions, mask;
	jmp_buf dropped;

	sigemptyset(&preemptions);
	sigaddset(&preemptions, SIGURG);
	sigaddset(&preemptions, SIGRTMAX);
	pthread_sigmask(SIG_BLOCK, &preemptions, &mask);
	errand_exit = &dropped;
	if (!setjmp(dropped))
		result = call_on_errand_storage(nr, args);
	errand_exit = NULL;
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return result;
}

long make_call(long nr, const long args[6])
{
	long result;

	if (role.serves_native_tasks && is_task() && !one_in(4))
		result = try_as_errand(nr, args);
	else
		result =
			or_errno(syscall(nr, args[0], args[1], args[2], args[3], args[4], args[5]));
	if (result <= -FIRST_KERNEL_ERRNO)
		FAIL("system call %ld gave %ld", nr, result);
	return result;
}

void start_hosting(void)
{
	int device = raw_open();

	first_process = getpid();
	tally = shared_memory(getpagesize());
	ask_to_be_host(device);
	close(device);
	if (role.serves_native_tasks)
		ring(KLOOM_RING_SERVE_TASKS, (uintptr_t)LIBRARY(enter_errand), 0);
}

static void change_page(void)
{
	size_t size = getpagesize();

	switch (below(6)) {
	case 0:
		munmap(pick_page(), size);
		break;
	case 1:
		mremap(pick_page(), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pick_page());
		break;
	case 2:
		madvise(pick_page(), size, (int)ONE_OF(MADV_DONTFORK, MADV_DOFORK, MADV_DONTNEED));
		break;
	case 3:
		mprotect(pick_page(), size, PROT_READ | PROT_WRITE);
		CALL(read, pick_file(), pick_page(), 1);
		break;
	case 4:
		memset(tally, (int)below(256), size);
		break;
	default:
		ask_to_be_host(pick_device());
	}
}

/* A false report can make the caller one of the crew, and a resume can make it another thread. */
static void ring_bell(void)
{
	switch (below(role.is_reckless ? 8 : 3)) {
	case 0:
		ring(ONE_OF(KLOOM_RING_HELLO, KLOOM_RING_TAKE_THREAD + 1, -1), pick_buffer(), 0);
		break;
	case 1:
		ring(KLOOM_RING_RESUME, ONE_OF(-1, INT_MAX, 1L << 32), 0);
		break;
	case 2:
		ring(KLOOM_RING_TAKE_THREAD, pick_buffer(), 0);
		break;
	case 3:
		ring(KLOOM_RING_SERVE_TASKS,
		     one_in(2) ? pick_buffer() : (uintptr_t)LIBRARY(enter_errand), 0);
		break;
	case 4 ... 5:
		ring(KLOOM_RING_RESUME, below(3), ONE_OF(0, 1, -ECANCELED, -EOWNERDEAD));
		break;
	default:
		ring(KLOOM_RING_REPORT, ONE_OF(0, 1, -EAGAIN), 0);
	}
}

static void look_at_pthreads(int visitor)
{
	struct kloom_ioc_task tasks[MAX_THREADS];
	long count = raw(visitor, KLOOM_IOC_TASKS,
			 TASKS(.entries = (uintptr_t)tasks, .nr_entries = MAX_THREADS));

	for (long i = 0; i < count; i++)
		raw(visitor, KLOOM_IOC_PTHREAD, &(struct kloom_ioc_pthread){ .id = tasks[i].id });
	raw(visitor, KLOOM_IOC_PTHREAD, pick_buffer());
	raw(visitor, KLOOM_IOC_PTHREADS, pick_buffer());
	raw(visitor, KLOOM_IOC_STATS, STATS());
}

/* A descriptor that is kept gets all other requests too. */
static void pay_visit(void)
{
	int visitor = (int)(one_in(10) ? raw(pick_device(), KLOOM_IOC_VISIT, pick_file()) :
					 visit(pick_device(), first_process));

	look_at_pthreads(visitor < 0 ? pick_device() : visitor);
	if (one_in(4))
		dup3(visitor, FIRST_DEVICE + 1, 0);
	close(visitor);
}

/* For a child of the first process. It goes on until the end of the program kills it. */
void keep_visiting(void)
{
	int visitor = (int)visit(pick_device(), first_process);

	for (;;) {
		look_at_pthreads(visitor);
		usleep(1000 * slowdown());
	}
}

static pid_t pick_real_thread(void)
{
	DIR *dir = opendir(FORMAT("/proc/%d/task", first_process));
	unsigned int count = 0;
	pid_t thread = -1;

	if (!dir)
		return thread;
	/* cppcheck-suppress readdirCalled ; the stream is ours alone */
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_name[0] != '.' && one_in(++count))
			thread = (pid_t)strtol(entry->d_name, NULL, 10);
	closedir(dir);
	return thread;
}

/* For such a child too. Its exit lets the thread go on. */
void trace_briefly(void)
{
	pid_t thread = pick_real_thread();
	int status;

	if (ptrace(PTRACE_SEIZE, thread, NULL, PTRACE_O_TRACESYSGOOD))
		_exit(0);
	ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
	for (int i = 0; i < 30; i++) {
		if (waitpid(thread, &status, __WALL | WNOHANG) <= 0)
			usleep(100 * slowdown());
		else if (WIFSTOPPED(status))
			ptrace(PTRACE_SYSCALL, thread, NULL,
			       status >> 16 || WSTOPSIG(status) & 0x80 ? 0 : WSTOPSIG(status));
	}
	_exit(0);
}

const struct action host_actions[] = {
	{ 6, change_page },
	{ 8, ring_bell },
	{ 14, pay_visit },
	{ 0, NULL },
};
