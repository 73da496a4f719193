// SPDX-License-Identifier: GPL-2.0-only
/* Programs whose system calls are caught: their page, their rings, births and upcalls, and their visitors. */
#include <setjmp.h>
#include <sys/ptrace.h>

#include "fuzz.h"
#include "lib/intercept.h"

#define HOST_PAGES ((char *)0x4000000000)
#define NOWHERE 0x5000000000

struct role role;

static void *counters;
static pid_t first_process;
static __thread jmp_buf *upcall_exit;

struct role role_of(const struct program *program)
{
	unsigned int state = ~program->seed, lot = (unsigned int)rand_r(&state) % 16;

	return (struct role){
		.is_host = lot >= 6,
		.serves_native_tasks = lot >= 6 && lot < 9,
		.uses_library = lot >= 9 && lot < 11,
		.is_reckless = lot >= 6 && rand_r(&state) % 4 == 0,
	};
}

static void spoil(struct kloom_ioc_intercept *settings)
{
	__u64 *addresses[] = { &settings->doorbell, &settings->thread_entry, &settings->clone_args,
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
	struct kloom_ioc_intercept settings =
		*HOST(.executors = ONE_OF(0, 1, 1, 2, 5), .quota = below(3),
		      .counters = ONE_OF(0, (intptr_t)counters, (intptr_t)counters, (intptr_t)ARENA,
					 -4096));

	/* These are the same each time, so that a second mapping is taken. */
	if (role.serves_native_tasks && !one_in(3))
		settings = (struct kloom_ioc_intercept){ .doorbell = (uintptr_t)&doorbell };
	if (role.is_reckless && one_in(4))
		spoil(&settings);
	raw(device, KLOOM_IOC_INTERCEPT, &settings);
	syscall(SYS_mmap, pick_page(), getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_FIXED, device,
		KLOOM_INTERCEPT_OFFSET);
}

/*
 * The wait may make the thread another task. To resume the call would then give it thread-locals that
 * are in use elsewhere. Only make_call() can do without its call, so the others block the thread.
 */
UPCALL_ENTRY static void enter_upcall(unsigned long token, unsigned long kind)
{
	jmp_buf *dropped = upcall_exit;
	uint64_t task = current_task();
	long outcome;

	if (kind >= KLOOM_UPCALL_PREEMPTED)
		FAIL("a resume gave %ld",
		     ring(KLOOM_DOORBELL_RESUME, token, ONE_OF(0, 0, -ECANCELED)));
	upcall_exit = NULL;
	if (!dropped)
		FAIL("a resume gave %ld", ring(KLOOM_DOORBELL_RESUME, token, -EBUSY));
	do {
		if (!one_in(4))
			wait_for_call();
		if (one_in(30) || (current_task() != task && !role.is_reckless))
			break;
		outcome = ONE_OF(0, 0, 0, 0, -ECANCELED, -ECANCELED, -EBUSY);
	} while (ring(KLOOM_DOORBELL_RESUME, token, outcome) == -EAGAIN);
	longjmp(*dropped, 1);
}

/* The thread ends too, as the caller meant it to, with whichever task it has by then. */
UPCALL_ENTRY static void enter_exit(void)
{
	if (one_in(2))
		end_task();
	for (;;)
		library_call(0, 0, 0, SYS_exit);
}

static void offer_library(void)
{
	struct kloom_library library = *LIBRARY(
		enter_upcall, .exit_entry = (uintptr_t)enter_exit,
		.blocked = ONE_OF(0, 0, 0, 1 << (SIGCHLD - 1), ~(INT64_C(1) << (SIGWINCH - 1))),
		.thread_signal = ONE_OF(0, SIGCHLD, 33, 64),
		.flags = one_in(2) ? KLOOM_LIBRARY_CANCELS : 0);

	if (role.is_reckless && one_in(4)) {
		uint64_t bad = ONE_OF(0, 1, 65, NOWHERE, INT64_MIN, -4096, -1);

		memcpy((char *)&library + below(sizeof(library) / sizeof(bad)) * sizeof(bad), &bad,
		       sizeof(bad));
	}
	serve_tasks(&library);
}

static long try_as_upcall(long nr, const long args[6])
{
	jmp_buf dropped;
	long result;

	if (setjmp(dropped))
		return -EINTR;
	upcall_exit = &dropped;
	result = or_errno(syscall(nr, args[0], args[1], args[2], args[3], args[4], args[5]));
	upcall_exit = NULL;
	return result;
}

long make_call(long nr, const long args[6])
{
	long result;

	if (role.serves_native_tasks && is_task() && !one_in(4))
		result = try_as_upcall(nr, args);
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
	counters = shared_memory(getpagesize());
	if (role.uses_library)
		start_library();
	else
		ask_to_be_host(device);
	close(device);
	if (role.serves_native_tasks)
		offer_library();
}

static void *be_born(void *data)
{
	const struct birth *birth = data;

	/* The clone has made a thread. */
	if (!birth->asked.id)
		return NULL;
	dice = (unsigned int)birth->spawn.cookie;
	note_born_id(birth->asked.id);
	while (role.is_reckless && one_in(4))
		take_any_request();
	spawn_newborn();
	return NULL;
}

/* An eager child may be left waiting for its start. */
void bear_task(void)
{
	struct birth *birth = new_birth(-1, 0, 0);

	birth->spawn.cookie = below(INT_MAX);
	birth->asked.blocked = ONE_OF(0, 0, 0, 1 << (SIGCHLD - 1), ~(INT64_C(1) << (SIGWINCH - 1)));
	if (one_in(30))
		birth->asked.stack_size = ONE_OF(0, 1, -1);
	create_with(birth, role.is_reckless && one_in(10) ? (void *)pick_buffer() : birth, be_born);
	if (!one_in(8))
		start_child();
}

/* Perhaps by a pthread that was made as a task, in a host whose crew is running. */
static void bear_out_of_turn(void)
{
	if (!role.is_reckless)
		return;
	if (one_in(2))
		offer_library();
	bear_task();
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
		memset(counters, (int)below(256), size);
		break;
	default:
		ask_to_be_host(pick_device());
	}
}

/* A false report can make the caller one of the crew, and a resume can make it another thread. */
static void ring_doorbell(void)
{
	switch (below(role.is_reckless ? 8 : 3)) {
	case 0:
		ring(ONE_OF(KLOOM_DOORBELL_HELLO, KLOOM_DOORBELL_LEAVE, KLOOM_DOORBELL_LEAVE + 1,
			    -1),
		     pick_buffer(), 0);
		break;
	case 1:
		ring(KLOOM_DOORBELL_RESUME, ONE_OF(-1, INT_MAX, 1L << 32), 0);
		break;
	case 2:
		ring(KLOOM_DOORBELL_TAKE_THREAD, pick_buffer(), 0);
		break;
	case 3:
		if (one_in(3))
			ring(KLOOM_DOORBELL_SERVE_TASKS, pick_buffer(), 0);
		else
			offer_library();
		break;
	case 4 ... 5:
		ring(KLOOM_DOORBELL_RESUME, below(3), ONE_OF(0, 1, -ECANCELED));
		break;
	default:
		ring(KLOOM_DOORBELL_REPORT, ONE_OF(0, 1, -EAGAIN), 0);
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
	int visitor = (int)(one_in(10) ? raw(pick_device(), KLOOM_IOC_ATTACH, pick_file()) :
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
	{ 6, change_page },	 { 8, ring_doorbell }, { 14, pay_visit },
	{ 3, bear_out_of_turn }, { 0, NULL },
};
