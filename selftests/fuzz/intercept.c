// SPDX-License-Identifier: GPL-2.0-only
/*
 * The steps of programs whose system calls are intercepted: mapping the page that asks for that,
 * doorbell requests, births, upcalls, and attaching to such a program.
 */
#include <setjmp.h>
#include <sys/ptrace.h>

#include "fuzz.h"
#include "lib/intercept.h"

#define INTERCEPT_PAGES ((char *)0x4000000000)
#define NOWHERE 0x5000000000

struct role role;

static void *counters;
static pid_t first_process;
static __thread jmp_buf *upcall_exit;

struct role role_of(const struct program *program)
{
	unsigned int state = ~program->seed, lot = (unsigned int)rand_r(&state) % 16;

	return (struct role){
		.is_intercepted = lot >= 6,
		.serves_native_tasks = lot >= 6 && lot < 9,
		.uses_library = lot >= 9 && lot < 11,
		.misbehaves = lot >= 6 && rand_r(&state) % 4 == 0,
	};
}

static void corrupt(struct kloom_ioc_intercept *settings)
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
	return INTERCEPT_PAGES + below(2) * getpagesize();
}

static void ask_for_interception(int device)
{
	struct kloom_ioc_intercept settings =
		*INTERCEPT(.executors = ONE_OF(0, 1, 1, 2, 5), .quota = below(3),
			   .counters = ONE_OF(0, (intptr_t)counters, (intptr_t)counters,
					      (intptr_t)ARENA, -4096));

	/*
	 * These settings are the same each time, since the module accepts a second mapping only
	 * then.
	 */
	if (role.serves_native_tasks && !one_in(3))
		settings = (struct kloom_ioc_intercept){ .doorbell = (uintptr_t)&doorbell };
	if (role.misbehaves && one_in(4))
		corrupt(&settings);
	raw(device, KLOOM_IOC_INTERCEPT, &settings);
	syscall(SYS_mmap, pick_page(), getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_FIXED, device,
		KLOOM_INTERCEPT_OFFSET);
}

/*
 * After the wait, the thread may be running another task. Resuming the call would then load
 * thread-locals that are in use elsewhere, so the call is dropped by a jump. Only make_call() is
 * ready for that jump. Any other call is left to block its thread.
 */
UPCALL_ENTRY static void enter_upcall(unsigned long token, unsigned long kind)
{
	jmp_buf *dropped = upcall_exit;
	uint64_t task = current_task();
	long outcome;

	if (kind >= KLOOM_UPCALL_PREEMPTED)
		FAIL("a resume gave %ld",
		     call_doorbell(KLOOM_DOORBELL_RESUME, token, ONE_OF(0, 0, -ECANCELED)));
	upcall_exit = NULL;
	if (!dropped)
		FAIL("a resume gave %ld", call_doorbell(KLOOM_DOORBELL_RESUME, token, -EBUSY));
	do {
		if (!one_in(4))
			wait_for_call();
		if (one_in(30) || (current_task() != task && !role.misbehaves))
			break;
		outcome = ONE_OF(0, 0, 0, 0, -ECANCELED, -ECANCELED, -EBUSY);
	} while (call_doorbell(KLOOM_DOORBELL_RESUME, token, outcome) == -EAGAIN);
	longjmp(*dropped, 1);
}

/*
 * The caller meant to end its thread, so the thread ends, with whichever task it is running by
 * then.
 */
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

	/* The other signals would end the process when the module asks for a rescuer. */
	if (library.thread_signal == SIGCHLD)
		library.manager = ONE_OF(first_process, gettid(), -1);
	if (role.misbehaves && one_in(4)) {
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

void start_intercepting(void)
{
	int device = raw_open();

	first_process = getpid();
	counters = shared_memory(getpagesize());
	if (role.uses_library)
		start_library();
	else
		ask_for_interception(device);
	close(device);
	if (role.serves_native_tasks)
		offer_library();
}

static void *be_born(void *data)
{
	const struct birth *birth = data;

	/* There was no birth: the clone has made an ordinary thread. */
	if (!birth->asked.id)
		return NULL;
	dice = (unsigned int)birth->spawn.cookie;
	note_born_id(birth->asked.id);
	while (role.misbehaves && one_in(4))
		take_any_request();
	spawn_newborn();
	return NULL;
}

/* Makes a task by a birth. Sometimes an eager child never gets its START request. */
void bear_task(void)
{
	struct birth *birth = new_birth(-1, 0, 0);

	birth->spawn.cookie = below(INT_MAX);
	birth->asked.blocked = ONE_OF(0, 0, 0, 1 << (SIGCHLD - 1), ~(INT64_C(1) << (SIGWINCH - 1)));
	if (one_in(30))
		birth->asked.stack_size = ONE_OF(0, 1, -1);
	create_with(birth, role.misbehaves && one_in(10) ? (void *)pick_buffer() : birth, be_born);
	if (!one_in(8))
		start_child();
}

/*
 * A birth where none belongs: the caller may be a pthread that was made as a task, in a process
 * whose crew is running.
 */
static void bear_out_of_turn(void)
{
	if (!role.misbehaves)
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
		ask_for_interception(pick_device());
	}
}

/*
 * A false REPORT can make the caller a member of the crew, and a false RESUME can give it another
 * thread's registers. So only a program that misbehaves makes those.
 */
static void use_doorbell(void)
{
	switch (below(role.misbehaves ? 8 : 3)) {
	case 0:
		call_doorbell(ONE_OF(KLOOM_DOORBELL_HELLO, KLOOM_DOORBELL_LEAVE,
				     KLOOM_DOORBELL_LEAVE + 1, -1),
			      pick_buffer(), 0);
		break;
	case 1:
		call_doorbell(KLOOM_DOORBELL_RESUME, ONE_OF(-1, INT_MAX, 1L << 32), 0);
		break;
	case 2:
		call_doorbell(KLOOM_DOORBELL_TAKE_THREAD, pick_buffer(), 0);
		break;
	case 3:
		if (one_in(3))
			call_doorbell(KLOOM_DOORBELL_SERVE_TASKS, pick_buffer(), 0);
		else
			offer_library();
		break;
	case 4 ... 5:
		call_doorbell(KLOOM_DOORBELL_RESUME, below(3), ONE_OF(0, 1, -ECANCELED));
		break;
	default:
		call_doorbell(KLOOM_DOORBELL_REPORT, ONE_OF(0, 1, -EAGAIN), 0);
	}
}

static void look_at_pthreads(int attached)
{
	struct kloom_ioc_task tasks[MAX_THREADS];
	long count = raw(attached, KLOOM_IOC_TASKS,
			 TASKS(.entries = (uintptr_t)tasks, .nr_entries = MAX_THREADS));

	for (long i = 0; i < count; i++)
		raw(attached, KLOOM_IOC_PTHREAD, &(struct kloom_ioc_pthread){ .id = tasks[i].id });
	raw(attached, KLOOM_IOC_PTHREAD, pick_buffer());
	raw(attached, KLOOM_IOC_PTHREADS, pick_buffer());
	raw(attached, KLOOM_IOC_STATS, STATS());
}

/*
 * Sometimes the attached descriptor replaces the second device, and then gets all other requests
 * too.
 */
static void attach_and_inspect(void)
{
	int attached = (int)(one_in(10) ? raw(pick_device(), KLOOM_IOC_ATTACH, pick_file()) :
					  attach_to(pick_device(), first_process));

	look_at_pthreads(attached < 0 ? pick_device() : attached);
	if (one_in(4))
		dup3(attached, FIRST_DEVICE + 1, 0);
	close(attached);
}

/*
 * For a child of the program's first process. The child goes on until it is killed at the program's
 * end.
 */
void keep_inspecting(void)
{
	int attached = (int)attach_to(pick_device(), first_process);

	for (;;) {
		look_at_pthreads(attached);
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

/* For a child of the program's first process. The child's exit lets the traced thread go on. */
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

const struct action intercept_actions[] = {
	{ 6, change_page },	 { 8, use_doorbell }, { 14, attach_and_inspect },
	{ 3, bear_out_of_turn }, { 0, NULL },
};
