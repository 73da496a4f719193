// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests with arguments that are mostly valid. Each task's stack pointer is a unique number, so a
 * thread can tell which task it has become, and check that no other thread is running that task. A
 * task that was born has its own thread-locals, so after any request the thread-local variables
 * here may be another task's.
 */
#include "fuzz.h"

#define HOME 1
#define MAX_TASKS (8 * MAX_STEPS)

static atomic_uint nr_tasks = HOME + 1;
static atomic_bool running[MAX_TASKS];
static __thread uint64_t self = HOME;
static __thread int carried_device = FIRST_DEVICE;

bool is_task(void)
{
	return self != HOME;
}

uint64_t current_task(void)
{
	return self;
}

/*
 * Neither this nor its caller is inlined, since the compiler assumes that the thread pointer never
 * changes.
 */
__attribute__((noinline)) static void check_return(int device, unsigned int number, long result)
{
	if (raw_switched_to) {
		self = raw_switched_to;
		carried_device = device;
	}

	if (self >= nr_tasks)
		FAIL("request %#x came back with the unknown stack pointer %#lx", number, self);
	if (is_task() && atomic_exchange(&running[self], true))
		FAIL("request %#x resumed a task that is running", number);
	if (result <= -FIRST_KERNEL_ERRNO)
		FAIL("request %#x gave %ld", number, result);
}

__attribute__((noinline)) static long request(int device, unsigned int number, uintptr_t argument)
{
	long result;

	if (one_in(60))
		number ^= (unsigned int)ONE_OF(IOC_IN, IOC_OUT, 1 << IOCSIZE_SHIFT,
					       8 << IOCSIZE_SHIFT);
	if (one_in(60))
		argument = ONE_OF(0, 1, -8, INT64_MIN);

	running[self] = false;
	result = raw_ioctl(device, number, argument, self);
	check_return(device, number, result);
	return result;
}

#define REQUEST(name, argument) request(pick_device(), KLOOM_IOC_##name, (uintptr_t)(argument))

void answer_preemption(int signal)
{
	uint64_t interrupted = raw_switched_to;
	long result;

	(void)signal;
	do
		result = raw(carried_device, KLOOM_IOC_PREEMPT, 0);
	while (result == -EINTR || result > 0);
	raw_switched_to = interrupted;
}

static uint32_t flags_from(uint32_t valid)
{
	return one_in(50) ? 1U << below(32) : below(256) & valid;
}

/*
 * The slots lie far apart, so that the module's blocks of records often become empty and are freed.
 */
static uint64_t pick_id(void)
{
	if (one_in(30))
		return TASK_ID(ONE_OF(0, 1, -1), ONE_OF(0, 5000, (1 << 22) - 1, 1 << 22));
	return TASK_ID(1 + one_in(20), below(24) * 49);
}

static uint32_t pick_class(void)
{
	return ONE_OF(0, 0, 1, 1, 1, 2, 2, 3, 64, -1);
}

static int64_t pick_deadline(void)
{
	if (one_in(3))
		return ONE_OF(INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX - 1, 0, INT64_MIN);
	return clock_ns(CLOCK_MONOTONIC) + ONE_OF(USEC, 50 * USEC, 300 * USEC, MSEC) * slowdown();
}

static void set_up(int device)
{
	raw(device, KLOOM_IOC_SETUP,
	    SETUP(.flags = ONE_OF(0, 0, 0, 0, 0, 1, 1, 2, 3),
		  .executors = ONE_OF(1, 1, 2, 2, 3, 70), .max_carriers = ONE_OF(2, 4, 99, 99, 99),
		  .min_spares = 1 + below(3), .slice = ONE_OF(KLOOM_SLICE_MIN, MSEC) * slowdown(),
		  .preempt_signal = one_in(4) ? SIGRTMAX : 0));
}

void open_runtime(int fd)
{
	/* The open may fail, since the program may have changed its user. */
	int device = open("/dev/kloom", O_RDWR | O_CLOEXEC);

	if (!one_in(30))
		set_up(device);
	dup3(device, fd, one_in(2) ? O_CLOEXEC : 0);
	close(device);
}

/* Other threads may be writing there, so the page is replaced in one step. */
void map_mailboxes(void)
{
	const int access = PROT_READ | PROT_WRITE;
	size_t page = getpagesize();
	void *mapped = mmap(NULL, page, access, MAP_SHARED, pick_device(), KLOOM_MAILBOX_OFFSET);

	if (mapped == MAP_FAILED)
		mapped = CHECK_SYS(mmap(NULL, page, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	CHECK_SYS(mremap(mapped, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, MAILBOXES));
}

static void clone_device(void)
{
	static int32_t table[1024];
	const uintptr_t tables[] = { 0, (uintptr_t)table, 1, -sizeof(table[0]) };
	int clone = (int)raw(pick_device(), KLOOM_IOC_CLONE, tables[below(ARRAY_SIZE(tables))]);

	dup3(clone, FIRST_DEVICE + one_in(2), one_in(2) ? O_CLOEXEC : 0);
	close(clone);
}

static void start_over(void)
{
	if (one_in(2))
		open_runtime(FIRST_DEVICE + one_in(2));
	else
		set_up(pick_device());
}

static void spawn_with_flags(unsigned int task, uint32_t flags)
{
	REQUEST(SPAWN, SPAWN(pick_id(), .sp = task, .name = pick_buffer(), .flags = flags,
			     .reserved = one_in(50), .class_id = one_in(8) ? pick_class() : 0,
			     .family = below(3)));
}

void spawn_task(void)
{
	unsigned int task;

	if (role.serves_native_tasks && !one_in(4)) {
		bear_task();
		return;
	}
	task = nr_tasks++;
	if (task < MAX_TASKS)
		spawn_with_flags(task, is_task() ? flags_from(KLOOM_SPAWN_EAGER) : one_in(20));
}

/* For the child in a birth. It comes back only if all its tries fail. */
void spawn_newborn(void)
{
	unsigned int task = nr_tasks++;

	if (task >= MAX_TASKS)
		return;
	self = task;
	for (unsigned int tries = below(8); tries; tries--)
		spawn_with_flags(
			task,
			KLOOM_SPAWN_PTHREAD |
				flags_from(one_in(2) ? KLOOM_SPAWN_EAGER | KLOOM_SPAWN_BLOCKS : 0));
}

void start_child(void)
{
	REQUEST(START, 0);
}

static void carry(void)
{
	long result = one_in(2) ? REQUEST(RUN, 0) : REQUEST(RUN_AND_TELL, pick_buffer());

	if (result >= KLOOM_RUN_MOVED && !is_task() && !one_in(8))
		REQUEST(RUN, 0);
}

static void rescue(void)
{
	if (!REQUEST(RESCUE, pick_id()) && !one_in(8))
		carry();
}

/* Most of a task's requests should come from a task. */
void become_task(void)
{
	if (is_task() || one_in(12))
		return;
	spawn_task();
	carry();
}

static void leave(void)
{
	if (!REQUEST(LEAVE, 0)) {
		running[self] = false;
		self = HOME;
	}
}

static void signal_task(void)
{
	request(pick_device(),
		ONE_OF(KLOOM_IOC_WAKE, KLOOM_IOC_WAKE, KLOOM_IOC_WAKE, KLOOM_IOC_CANCEL,
		       KLOOM_IOC_KILL),
		pick_id());
}

/*
 * Other threads go on while the task is frozen. Sometimes the task stays frozen, for another thread
 * to release.
 */
static void freeze_task(void)
{
	struct kloom_ioc_hold hold = { .idle = ONE_OF(0, 0, 0, MSEC, -1),
				       .slot = ONE_OF(0, 0, 500, -1),
				       .flags = one_in(50) };

	REQUEST(HOLD, &hold);
	REQUEST(PROBE, pick_buffer());
	REQUEST(WAKE, one_in(2) ? hold.id : pick_id());
	REQUEST(RELEASE, one_in(10) ? pick_id() : hold.id);
}

static void use_classes(void)
{
	if (one_in(3))
		REQUEST(ADD_CLASS,
			CLASS(.id = one_in(30), .weight = ONE_OF(0, 1, 1, 100, 10000, -1)));
	else if (one_in(8))
		REQUEST(CLASS, CLASS(.id = pick_class()));
	else
		REQUEST(SET_CLASS, SET_CLASS(pick_id(), .class_id = pick_class(),
					     .flags = flags_from(KLOOM_SET_CLASS_LEND)));
}

static void close_file(void)
{
	REQUEST(CLOSE, pick_file());
}

static void manage(void)
{
	if (one_in(2))
		REQUEST(MANAGE, MANAGE(.started = below(4), .deadline = pick_deadline(),
				       .flags = flags_from(3), .reserved = one_in(50),
				       .thread_failures = below(4)));
	else
		request(pick_device(), one_in(8) ? KLOOM_IOC_FINISH : KLOOM_IOC_NOTIFY, 0);
}

static void look(void)
{
	uint32_t executor = ONE_OF(-1, 0, 1, 70);

	REQUEST(VERSION, pick_buffer());
	REQUEST(RENAME, (&(struct kloom_ioc_rename){ pick_id(), pick_buffer() }));
	REQUEST(STATS, STATS(.executor = executor));
	REQUEST(PTHREAD, (&(struct kloom_ioc_pthread){ .id = pick_id() }));
	REQUEST(TIED, 0);
	REQUEST(DELAYS, DELAYS(.class_id = pick_class()));
	REQUEST(TASKS, TASKS(.entries = pick_buffer(), .entry_size = ONE_OF(0, 104, 104, 104, 4096),
			     .nr_entries = ONE_OF(1, 30, -1), .slot = ONE_OF(0, 0, 9, -1)));
}

static void yield(void)
{
	become_task();
	REQUEST(YIELD, 0);
}

static void wait_for_events(void)
{
	become_task();
	REQUEST(WAIT, WAIT(.deadline = pick_deadline(), .flags = flags_from(7 | KLOOM_WAIT_LOCK)));
}

void wait_for_call(void)
{
	REQUEST(WAIT,
		WAIT(.deadline = pick_deadline(),
		     .flags = KLOOM_WAIT_CALL | flags_from(KLOOM_WAIT_CANCEL | KLOOM_WAIT_KILL)));
}

/* Writes a wake into a mailbox whether or not the mailbox is open, and then usually waits. */
static void post_wake(void)
{
	become_task();
	MAILBOXES[ONE_OF(0, 0, 0, 1, 2)].wake =
		one_in(10) ? (uint64_t)ONE_OF(0, 1, 2, -1) : pick_id();
	if (!one_in(4))
		wait_for_events();
}

static void wait_for_files(void)
{
	static struct pollfd arrays[64][4];
	struct pollfd *fds = arrays[below(ARRAY_SIZE(arrays))];
	uint32_t count = ONE_OF(1, 1, 1, 2, 4);

	for (uint32_t i = 0; i < count; i++) {
		fds[i].fd = pick_file();
		fds[i].events = (short)ONE_OF(POLLIN, POLLIN, POLLIN, POLLOUT, POLLPRI, 0, -1);
	}
	become_task();
	REQUEST(WAIT, WAIT(.deadline = pick_deadline(), .flags = flags_from(count == 1 ? 15 : 7),
			   .fds = one_in(20) ? pick_buffer() : (uintptr_t)fds, .nr_fds = count));
}

static void transfer(void)
{
	struct kloom_ioc_exchange exchange = {
		.send_buffer = pick_buffer(),
		.send_size = ONE_OF(0, 1, 1, 100, 70000),
	};

	become_task();
	exchange.receive = (struct kloom_ioc_transfer){
		.deadline = pick_deadline(),
		.buffer = pick_buffer(),
		.size = ONE_OF(0, 1, 1, 100, 2000, 2000, 70000, -1),
		.fd = one_in(10) ? pick_storage() : pick_file(),
		.flags =
			flags_from(KLOOM_WAIT_CANCEL | KLOOM_WAIT_KILL | KLOOM_TRANSFER_ORDINARY |
				   KLOOM_TRANSFER_STORAGE | (one_in(2) ? KLOOM_TRANSFER_POSIX : 0)),
		.reserved = one_in(50),
	};
	if (one_in(4))
		REQUEST(EXCHANGE, &exchange);
	else if (one_in(2))
		REQUEST(SEND, &exchange.receive);
	else
		REQUEST(RECEIVE, &exchange.receive);
}

static void use_storage(void)
{
	struct iovec parts[] = { { (void *)(pick_buffer() & -512), ONE_OF(0, 512, 8192) },
				 { (void *)(pick_buffer() & -512), ONE_OF(1, 4096, 4096, -1) } };
	struct kloom_ioc_storage storage = {
		.operation = ONE_OF(0, 0, 0, 1, 1, 2, 3, 4, one_in(4) ? 5 : 0),
		.flags = flags_from(KLOOM_WAIT_CANCEL | KLOOM_WAIT_KILL),
	};

	become_task();
	storage.deadline = pick_deadline();
	storage.fd = pick_storage();
	if (storage.operation <= KLOOM_STORAGE_FETCH || one_in(20)) {
		storage.size = ONE_OF(0, 1, 512, 4096, 4096, 65536, -1);
		storage.offset = pick_offset();
	}
	if (storage.operation < KLOOM_STORAGE_FETCH || one_in(20))
		storage.buffer = pick_buffer() & (one_in(8) ? -1 : -512);
	if (storage.buffer && one_in(4)) {
		storage.flags |= KLOOM_STORAGE_VECTOR;
		storage.buffer = (uintptr_t)parts;
		storage.size = ONE_OF(0, 1, 2, 2, -1);
	}
	REQUEST(STORAGE, &storage);
}

void end_task(void)
{
	become_task();
	REQUEST(EXIT, one_in(2) ? pick_id() : 0);
}

static void bind_task(void)
{
	become_task();
	REQUEST(BIND, ONE_OF(0, 0, 1, 1, 1, 2));
}

static void tie_or_move(void)
{
	become_task();
	request(pick_device(),
		ONE_OF(KLOOM_IOC_TIE, KLOOM_IOC_MOVE, KLOOM_IOC_MOVE, KLOOM_IOC_GIVE_WAY), 0);
}

static void preempt(void)
{
	become_task();
	REQUEST(PREEMPT, 0);
}

const struct action request_actions[] = {
	{ 1, start_over },	{ 50, spawn_task },
	{ 8, carry },		{ 5, leave },
	{ 70, signal_task },	{ 6, close_file },
	{ 8, manage },		{ 10, look },
	{ 30, yield },		{ 35, wait_for_events },
	{ 50, wait_for_files }, { 70, transfer },
	{ 20, end_task },	{ 14, bind_task },
	{ 6, preempt },		{ 45, use_classes },
	{ 20, freeze_task },	{ 45, post_wake },
	{ 2, map_mailboxes },	{ 1, clone_device },
	{ 3, wait_for_call },	{ 10, tie_or_move },
	{ 4, start_child },	{ 40, use_storage },
	{ 12, rescue },		{ 0, NULL },
};
