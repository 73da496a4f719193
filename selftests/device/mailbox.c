// SPDX-License-Identifier: GPL-2.0-only
/* A wake that is left in a mailbox is neither lost nor late, whatever its waker does next. */
/* vm: --icount */
/* quick: 6.1 6.12 debug */
#include "lib/look.h"
#include "lib/raw.h"
#include "lib/slow_page.h"
#include "lib/sync.h"

#define SLICE (MSEC * slowdown())
#define WAIT_FOR_WAKE WAIT(.flags = KLOOM_WAIT_WAKE, .deadline = KLOOM_NEVER)

static volatile struct kloom_mailbox *mailbox;

static long try_to_map(int device, size_t size, int flags)
{
	mailbox = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, device, KLOOM_MAILBOX_OFFSET);
	return mailbox == MAP_FAILED ? -errno : 0;
}

static void map_mailbox(int device)
{
	CHECK_OK(try_to_map(device, sizeof(*mailbox), MAP_SHARED));
}

/* Leaves the caller as SECOND_TASK, and FIRST_TASK waiting for a wake. */
static int start_two_tasks(uint32_t flags)
{
	int device = raw_runtime(SETUP(.flags = flags, .slice = 4 * SLICE));

	map_mailbox(device);
	CHECK_EQ(mailbox->wake, KLOOM_MAILBOX_CLOSED);
	raw_become(device, FIRST_TASK);
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_OK(raw_ioctl(device, KLOOM_IOC_WAIT, (uintptr_t)WAIT_FOR_WAKE, FIRST_TASK));
	return device;
}

/* A cooperative runtime has no tick, so only a request can deliver what a test leaves there. */
static int open_mailbox(void)
{
	int device = start_two_tasks(KLOOM_SETUP_COOPERATIVE);

	mailbox->wake = KLOOM_MAILBOX_EMPTY;
	return device;
}

TEST(mapping_is_shared_and_only_for_the_owner_of_a_runtime)
{
	size_t page = getpagesize();
	int device = raw_open();
	pid_t child;

	CHECK_EQ(try_to_map(device, page, MAP_SHARED), -ENXIO);
	CHECK_OK(raw(device, KLOOM_IOC_SETUP, SETUP(.executors = page / sizeof(*mailbox) + 1)));
	CHECK_EQ(try_to_map(device, page, MAP_PRIVATE), -EINVAL);
	CHECK_EQ(try_to_map(device, 3 * page, MAP_SHARED), -EINVAL);
	CHECK_OK(try_to_map(device, 2 * page, MAP_SHARED));
	CHECK_EQ(mailbox[page / sizeof(*mailbox)].wake, KLOOM_MAILBOX_CLOSED);
	CHECK(mremap((void *)mailbox, 2 * page, 3 * page, MREMAP_MAYMOVE) == MAP_FAILED);

	child = CHECK_SYS(fork());
	if (!child)
		_exit((int)-try_to_map(device, page, MAP_SHARED));
	CHECK_EQ(wait_child(child), EPERM);
}

TEST(child_of_a_fork_has_closed_mailboxes_of_its_own)
{
	int device = raw_runtime(SETUP());
	pid_t child;

	map_mailbox(device);
	mailbox->wake = KLOOM_MAILBOX_EMPTY;
	child = CHECK_SYS(fork());
	if (!child)
		_exit(__atomic_exchange_n(&mailbox->wake, FIRST_TASK, __ATOMIC_SEQ_CST));
	CHECK_EQ(wait_child(child), KLOOM_MAILBOX_CLOSED);
	CHECK_EQ(mailbox->wake, KLOOM_MAILBOX_EMPTY);
}

TEST(wait_switches_to_the_task_in_the_mailbox)
{
	int device = open_mailbox();
	struct kloom_ioc_stats before = raw_stats(device);

	mailbox->wake = FIRST_TASK;
	CHECK_OK(raw(device, KLOOM_IOC_WAIT, WAIT_FOR_WAKE));
	CHECK_EQ(raw_switched_to, FIRST_TASK);
	CHECK_EQ(mailbox->wake, KLOOM_MAILBOX_EMPTY);
	CHECK_EQ(raw_stats(device).switches, before.switches + 1);
	CHECK_EQ(raw_stats(device).queued, 0);
}

TEST(wait_that_ends_at_once_delivers_too)
{
	int device = open_mailbox();

	mailbox->wake = FIRST_TASK;
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = KLOOM_WAIT_WAKE)), -ETIME);
	CHECK_EQ(mailbox->wake, KLOOM_MAILBOX_EMPTY);
	CHECK_EQ(raw_stats(device).queued, 1);
}

TEST(waker_whose_own_wake_has_come_is_queued)
{
	int device = open_mailbox();

	CHECK_OK(raw(device, KLOOM_IOC_WAKE, SECOND_TASK));
	mailbox->wake = FIRST_TASK;
	CHECK_OK(raw_ioctl(device, KLOOM_IOC_WAIT, (uintptr_t)WAIT_FOR_WAKE, SECOND_TASK));
	CHECK_EQ(raw_switched_to, FIRST_TASK);
	CHECK_OK(raw(device, KLOOM_IOC_EXIT, 0));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
}

TEST(any_other_request_delivers_first)
{
	int device = open_mailbox();

	mailbox->wake = FIRST_TASK;
	CHECK_EQ(raw_stats(device).queued, 1);
	CHECK_EQ(mailbox->wake, KLOOM_MAILBOX_EMPTY);
}

TEST(what_names_no_waiting_task_wakes_none)
{
	static const uint64_t strays[] = { 2, TASK_ID(2, 0), TASK_ID(1, 5000), UINT64_MAX };
	int device = open_mailbox();

	for (size_t i = 0; i < ARRAY_SIZE(strays); i++) {
		mailbox->wake = strays[i];
		CHECK_EQ(raw_stats(device).queued, 0);
		mailbox->wake = strays[i];
		CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.deadline = kloom_now() + SLICE / 4)),
			 -ETIME);
	}
}

TEST(mailbox_closes_once_switches_are_rare)
{
	int device = start_two_tasks(0);
	int64_t end;

	while (mailbox->wake != KLOOM_MAILBOX_EMPTY)
		CHECK_OK(raw(device, KLOOM_IOC_YIELD, 0));
	for (end = kloom_now() + 12 * SLICE; kloom_now() < end;)
		count_to(1000);
	CHECK_EQ(mailbox->wake, KLOOM_MAILBOX_CLOSED);
}

static void *echo(void *chan)
{
	for (int item; (item = recv_int(chan));)
		send_int(chan, item);
	return NULL;
}

static void play_for(struct kloom_chan *chan, int64_t duration)
{
	for (int64_t end = kloom_now() + duration; kloom_now() < end;) {
		send_int(chan, 1);
		recv_int(chan);
	}
}

TASK_TEST(cooperative_runtime_never_puts_a_wake_off, STEPWISE)
{
	struct kloom_chan *chan = new_chan(0);
	kloom_task_t task = spawn(echo, chan);

	map_mailbox(kloom__device);
	play_for(chan, 3 * SLICE);
	CHECK_EQ(mailbox->wake, KLOOM_MAILBOX_CLOSED);
	send_int(chan, 0);
	join(task);
}

enum stall {
	SPINS,
	BLOCKS,
	FAULTS,
	NR_STALLS
};

struct round {
	struct kloom_chan *there, *back;
	int releases; /* is closed to end the waker's stall */
	_Atomic int64_t arrived;
};

static void *answer_and_release(void *argument)
{
	struct round *round = argument;

	while (recv_int(round->there))
		send_int(round->back, 1);
	round->arrived = kloom_now();
	return as_ptr(close(round->releases));
}

/* Whether the last wake was put off. */
static bool check_last_wake(enum stall stall, int64_t phase, int64_t bound)
{
	struct round round = { .there = new_chan(0), .back = new_chan(0) };
	kloom_task_t task = spawn(answer_and_release, &round);
	const volatile char *page = NULL;
	int64_t sent = kloom_now() + 3 * SLICE + phase;
	bool put_off;
	int fds[2];

	CHECK_SYS(pipe(fds));
	round.releases = fds[1];
	if (stall == FAULTS)
		page = map_slow_page(&round.releases);
	while (kloom_now() < sent) {
		send_int(round.there, 1);
		recv_int(round.back);
	}

	/* So that the other is waiting to receive. */
	kloom_yield();
	sent = kloom_now();
	send_int(round.there, 0);
	put_off = mailbox->wake == task;
	if (stall == BLOCKS)
		CHECK_EQ(read(fds[0], &(char){ 0 }, 1), 0);
	else if (page)
		CHECK_EQ(*page, 0);
	while (!round.arrived)
		;
	CHECK_LE(round.arrived - sent, bound);
	CHECK_OK(join(task));
	return put_off;
}

/* A waker that spins has the rest of its slice, as after any wake, and is then preempted. */
TASK_TEST(woken_task_runs_within_a_slice, ONE_EXECUTOR, .slice = SLICE)
{
	map_mailbox(kloom__device);
	for (enum stall stall = SPINS; stall < NR_STALLS; stall++) {
		int64_t bound = SLICE / 4 + (stall == SPINS ? SLICE : 0);
		int put_off = 0;

		for (int64_t phase = 0; phase < SLICE; phase += SLICE / 5)
			put_off += check_last_wake(stall, phase, bound);
		CHECK_GT(put_off, 0);
	}
}

TEST_HARNESS_MAIN
