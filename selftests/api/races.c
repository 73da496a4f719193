// SPDX-License-Identifier: GPL-2.0-only
/*
 * Built with ThreadSanitizer, against the ordinary library. One task writes a variable and another
 * then reads it. That must be reported unless the API orders the two.
 */
/* threads: only */
#include "lib/sync.h"
#include "lib/system.h"

/* Cases keep their steps in order through these, which order nothing for the sanitizer. */
static atomic_int step, reports;

static int peek(const atomic_int *counter)
{
	return atomic_load_explicit(counter, memory_order_relaxed);
}

static void count(atomic_int *counter)
{
	atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

const char *__tsan_default_options(void)
{
	return "exitcode=0:symbolize=0:atexit_sleep_ms=0";
}

__attribute__((no_sanitize("thread"))) void __tsan_on_report(const void *report)
{
	(void)report;
	__atomic_fetch_add(&reports, 1, __ATOMIC_RELAXED);
}

static volatile long shared;

/* The objects, all made before the two tasks are. */
struct large {
	char bytes[100];
};

static struct kloom_mutex mutex, guard;
static struct kloom_cond cond;
static struct kloom_sem sem;
static struct kloom_rwlock rwlock;
static struct kloom_waitgroup waitgroup;
static struct kloom_once once;
static struct kloom_chan *chan;
static struct kloom_group *group;
static int pipe_ends[2], pair[2], tcp[2], udp[2], *ends;
static kloom_task_t reader;

static void connect_ends(int fds[2], int type)
{
	const struct kloom_net_config config = { .type = type };
	int fd = kloom_listen("127.0.0.1:0", &config, patience());
	struct sockaddr_in address;

	CHECK_SYS(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }));
	fds[1] = kloom_dial(FORMAT("127.0.0.1:%d", ntohs(address.sin_port)), &config, patience());
	fds[0] = type == SOCK_DGRAM ? fd : kloom_accept(fd, NULL, NULL, patience());
	CHECK(fds[0] >= 0 && fds[1] >= 0);
}

static void make_objects(size_t capacity, bool full)
{
	CHECK_OK(kloom_chan_new(&chan, sizeof(struct large), capacity));
	if (full)
		CHECK_OK(kloom_chan_send(chan, &(struct large){ 0 }, 0));
	CHECK_OK(kloom_waitgroup_add(&waitgroup, 1));
	group = new_group(NULL);
	CHECK_SYS(pipe(pipe_ends));
	unix_pair(pair);
	connect_ends(tcp, SOCK_STREAM);
	connect_ends(udp, SOCK_DGRAM);
}

/* Steps that a task can take */

#define STEP(name, check)      \
	static void name(void) \
	{                      \
		check;         \
	}

static int succeed(void *unused)
{
	return as_int(unused);
}

static void *do_nothing(void *unused)
{
	return unused;
}

static int select_one(struct kloom_case one)
{
	return kloom_select(&one, 1, patience()) ?: one.result;
}

static void await_signal(void)
{
	CHECK_OK(kloom_mutex_lock(&guard, 0));
	CHECK_OK(kloom_cond_wait(&cond, &guard, patience()));
}

STEP(lock, CHECK_OK(kloom_mutex_lock(&mutex, patience())))
STEP(enter, kloom_mutex_enter(&mutex))
STEP(unlock, CHECK_OK(kloom_mutex_unlock(&mutex)))
STEP(signal_one, AWAIT(kloom_cond_signal(&cond)))
STEP(signal_all, AWAIT(kloom_cond_broadcast(&cond)))
STEP(release, CHECK_OK(kloom_sem_release(&sem)))
STEP(acquire, CHECK_OK(kloom_sem_acquire(&sem, patience())))
STEP(lock_to_read, CHECK_OK(kloom_rwlock_read(&rwlock, patience())))
STEP(lock_to_write, CHECK_OK(kloom_rwlock_write(&rwlock, patience())))
STEP(unlock_rwlock, CHECK_OK(kloom_rwlock_unlock(&rwlock)))
STEP(be_done, CHECK_OK(kloom_waitgroup_done(&waitgroup)))
STEP(await_done, CHECK_OK(kloom_waitgroup_wait(&waitgroup, patience())))
STEP(call_once, CHECK_OK(kloom_once_call(&once, succeed, NULL, patience())))
STEP(send_item, CHECK_OK(kloom_chan_send(chan, &(struct large){ 0 }, patience())))
STEP(receive_item, CHECK_OK(kloom_chan_recv(chan, &(struct large){ 0 }, patience())))
STEP(select_send, CHECK_OK(select_one(kloom_on_send(chan, &(struct large){ 0 }))))
STEP(select_receive, CHECK_OK(select_one(kloom_on_recv(chan, &(struct large){ 0 }))))
STEP(close_chan, CHECK_OK(kloom_chan_close(chan)))
STEP(find_closed, CHECK_EQ(kloom_chan_recv(chan, NULL, patience()), -EPIPE))
STEP(cancel, CHECK_OK(kloom_cancel(reader)))
STEP(sleep_to_cancel, CHECK_EQ(kloom_sleep_until(patience()), -ECANCELED))
STEP(look_for_cancel, AWAIT(kloom_cancelled()))
STEP(write_byte, CHECK_EQ(kloom_write(ends[1], "x", 1, patience()), 1))
STEP(write_plainly, put_byte(ends[1], 'x'))
STEP(send_datagram, CHECK_EQ(kloom_sendto(ends[1], "x", 1, NULL, patience()), 1))
STEP(take_byte, CHECK_EQ(read_byte(ends[0], patience()), 'x'))
STEP(take_plainly, get_byte(ends[0]))
STEP(take_datagram, CHECK_EQ(kloom_recvfrom(ends[0], &(char){ 0 }, 1, NULL, patience()), 1))

/* What orders two tasks that both go on */

FIXTURE(link){};

FIXTURE_VARIANT(link)
{
	void (*hold)(void), (*give)(void), (*take)(void);
	size_t capacity;
	bool full;
	bool needs_taker; /* the giver cannot finish alone */
	bool needs_giver; /* the taker would not wait for it */
	int *ends;
};

#define LINK(name, ...)                 \
	FIXTURE_VARIANT_ADD(link, name) \
	{                               \
		__VA_ARGS__             \
	}

LINK(mutex, .hold = lock, unlock, lock);
LINK(entered_mutex, .hold = enter, unlock, enter);
LINK(signal, .give = signal_one, await_signal, .needs_taker = true);
LINK(broadcast, .give = signal_all, await_signal, .needs_taker = true);
LINK(semaphore, .give = release, acquire);
LINK(writer_to_reader, .hold = lock_to_write, unlock_rwlock, lock_to_read);
LINK(reader_to_writer, .hold = lock_to_read, unlock_rwlock, lock_to_write);
LINK(wait_group, .give = be_done, await_done);
LINK(once, .give = call_once, call_once, .needs_giver = true);
LINK(rendezvous, .give = send_item, receive_item, .needs_taker = true);
LINK(rendezvous_backwards, .give = receive_item, send_item, .needs_taker = true);
LINK(buffered_item, .give = send_item, receive_item, .capacity = 3);
LINK(room_in_the_buffer, .give = receive_item, send_item, .capacity = 1, .full = true);
LINK(close, .give = close_chan, find_closed);
LINK(select, .give = select_send, select_receive, .capacity = 1);
LINK(select_backwards, .give = select_receive, select_send, .needs_taker = true);
LINK(cancelled_wait, .give = cancel, sleep_to_cancel);
LINK(cancelled_loop, .give = cancel, look_for_cancel);
LINK(pipe, .give = write_byte, take_byte, .ends = pipe_ends);
LINK(plain_write, .give = write_plainly, take_byte, .ends = pair);
LINK(plain_read, .give = write_byte, take_plainly, .ends = pair);
LINK(tcp, .give = write_byte, take_byte, .ends = tcp);
LINK(udp, .give = send_datagram, take_datagram, .ends = udp);

FIXTURE_SETUP(link)
{
}

FIXTURE_TEARDOWN(link)
{
}

static const FIXTURE_VARIANT(link) * how;
static bool taker_first, writes_late;

/*
 * The variable step counts from 1 to 3: the giver holds the object and the taker may begin; the
 * giver may give; the giver has finished.
 */
static void *give_after_write(void *unused)
{
	if (how->hold)
		how->hold();
	count(&step);
	AWAIT(peek(&step) >= 2);
	if (!writes_late)
		shared = 1;
	how->give();
	if (writes_late)
		shared = 1;
	count(&step);
	return unused;
}

static void *read_after_take(void *unused)
{
	AWAIT(peek(&step) >= (taker_first ? 1 : 3 - how->needs_taker));
	for (int i = 0; !taker_first && i < 5; i++)
		nap();
	how->take();
	AWAIT(peek(&step) == 3);
	CHECK_EQ(shared, 1);
	return unused;
}

/* The naps make it likely that the side which should come first is waiting. Either way is right. */
static void *run_link(void *unused)
{
	kloom_task_t writer;

	make_objects(how->capacity, how->full);
	ends = how->ends;
	reader = spawn(read_after_take, NULL);
	writer = spawn(give_after_write, NULL);
	AWAIT(peek(&step));
	tick(10);
	count(&step);
	join(writer);
	join(reader);
	return unused;
}

static int reports_of_link(const FIXTURE_VARIANT(link) * variant)
{
	how = variant;
	taker_first = taker_first && !how->needs_giver;
	run(NULL, run_link, NULL);
	return peek(&reports);
}

TEST_F(link, orders_a_taker_that_waits)
{
	taker_first = true;
	CHECK_EQ(reports_of_link(variant), 0);
}

TEST_F(link, orders_a_taker_that_comes_later)
{
	CHECK_EQ(reports_of_link(variant), 0);
}

TEST_F(link, does_not_order_what_the_giver_does_afterwards)
{
	writes_late = true;
	CHECK_EQ(reports_of_link(variant), 1);
}

/* What orders a task's start or end */

static void *increment(void *unused)
{
	shared++;
	return unused;
}

static int increment_as_member(void *unused)
{
	return as_int(increment(unused));
}

static void *spawn_and_join(void *unused)
{
	shared++;
	join(spawn(increment, NULL));
	return increment(unused);
}

static void *increment_and_sleep(void *unused)
{
	return sleep_for_ever(increment(unused));
}

TASK_TEST(spawn_and_join_order, STEPWISE)
{
	kloom_task_t task;

	spawn_and_join(NULL);
	join(spawn_with(ATTR(.flags = KLOOM_BOUND), spawn_and_join, NULL));
	join_thread(start_thread(spawn_and_join, NULL));
	CHECK_OK(select_one(kloom_on_end(spawn(increment, NULL))));
	task = spawn_eager(increment_and_sleep, NULL);
	shared++;
	kill_and_join(task);
	CHECK_EQ(peek(&reports), 0);
}

static void *leave_a_task(void *unused)
{
	return as_ptr(kloom_spawn(NULL, NULL, increment, increment(unused)));
}

TEST(a_run_comes_between_what_its_caller_does)
{
	shared++;
	run(NULL, leave_a_task, NULL);
	CHECK_EQ(shared, 3);
	CHECK_EQ(peek(&reports), 0);
}

static int increment_when_closing(void *selects)
{
	if (selects)
		CHECK_OK(select_one(kloom_on_closing()));
	else
		AWAIT(kloom_closing());
	return increment_as_member(NULL);
}

TASK_TEST(groups_order, DEFAULT_CONFIG)
{
	group = new_group(GROUP(.limit = 1));
	for (int i = 0; i < 5; i++)
		add_member(group, increment_as_member, NULL);
	CHECK_OK(kloom_group_wait(group, patience()));
	shared++;

	group = new_group(NULL);
	add_member(group, increment_as_member, NULL);
	CHECK_OK(kloom_group_wait_first(group, NULL, NULL, patience()));
	shared++;
	add_member(group, increment_as_member, NULL);
	CHECK_OK(kloom_group_free(group));

	for (int selects = 0; selects < 2; selects++) {
		group = new_group(NULL);
		add_member(group, increment_when_closing, as_ptr(selects));
		shared++;
		CHECK_OK(kloom_group_drain(group, patience()));
	}
	CHECK_EQ(peek(&reports), 0);
}

static int await_closing(void *unused)
{
	return as_int(unused) ?: select_one(kloom_on_closing());
}

static int own_a_group(void *unused)
{
	struct kloom_group *inner = new_group(NULL);

	add_member(inner, await_closing, unused);
	count(&step);
	return kloom_group_wait(inner, patience());
}

/* Now and then the drain is the last to hold an inner group, and frees it. */
TASK_TEST(nested_groups_end_with_no_report, DEFAULT_CONFIG)
{
	for (int round = 1; round <= 100; round++) {
		group = new_group(NULL);
		for (int i = 0; i < 3; i++)
			add_member(group, own_a_group, NULL);
		while (peek(&step) < 3 * round)
			CHECK_OK(kloom_yield());
		CHECK_OK(kloom_group_drain(group, patience()));
		CHECK_OK(kloom_group_free(group));
	}
	CHECK_EQ(peek(&reports), 0);
}

static int increment_on_demand(struct kloom_generator *generator, void *unused)
{
	while (!kloom_generator_yield(generator, increment(unused)))
		;
	return increment_as_member(unused);
}

TASK_TEST(a_generator_takes_turns_with_its_consumer, DEFAULT_CONFIG)
{
	struct kloom_generator *generator;

	CHECK_OK(kloom_generator_new(&generator, 0, NULL, increment_on_demand, NULL));
	for (int i = 0; i < 10; i++) {
		shared++;
		CHECK_OK(kloom_generator_next(generator, NULL, patience()));
	}
	shared++;
	CHECK_OK(kloom_generator_free(generator));
	CHECK_EQ(shared, 22);
	CHECK_EQ(peek(&reports), 0);
}

static const struct kloom_local request = { .destroy = free, .flags = KLOOM_INHERIT };

static void *use_request(void *unused)
{
	AWAIT(peek(&step));
	CHECK_STREQ(kloom_local_get(&request), "id");
	return unused;
}

TASK_TEST(an_inherited_value_is_destroyed_after_all_its_uses, DEFAULT_CONFIG)
{
	kloom_task_t *tasks;

	CHECK_OK(kloom_local_set(&request, strdup("id")));
	tasks = spawn_many(5, use_request);
	CHECK_OK(kloom_local_set(&request, NULL));
	count(&step);
	join_all(tasks, 5);
	CHECK_EQ(peek(&reports), 0);
}

/* What two tasks can both do, one after the other, that orders nothing */

static void use_all_inner_locks(void)
{
	struct kloom_sem *sems = calloc(8192, sizeof(*sems));

	for (int i = 0; i < 8192; i++) {
		CHECK_OK(kloom_sem_release(&sems[i]));
		CHECK_OK(kloom_sem_acquire(&sems[i], 0));
	}
}

static void *spawn_children(void *unused)
{
	kloom_task_t children[3];

	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		children[i] = spawn_with(ATTR(.name = "child"), do_nothing, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		join(children[i]);
	return unused;
}

/* Both tasks get the same descriptors, one from libc and the other from kloom. */
static void converse(void)
{
	int fds[2];

	if (peek(&step))
		connect_ends(fds, SOCK_STREAM);
	else
		unix_pair(fds);
	CHECK_EQ(kloom_write(fds[1], "x", 1, patience()), 1);
	CHECK_EQ(read_byte(fds[0], patience()), 'x');
	for (int i = 0; i < 2; i++)
		CHECK_OK(peek(&step) ? close(fds[i]) : kloom_close(fds[i]));
}

static void use_own_connection(void)
{
	int fds[2];

	connect_ends(fds, SOCK_STREAM);
	CHECK_EQ(kloom_write(fds[1], "x", 1, patience()), 1);
	CHECK_EQ(read_byte(fds[0], patience()), 'x');
}

STEP(sleep_and_yield, CHECK_OK(kloom_sleep(MSEC) ?: kloom_yield()))
STEP(have_children, spawn_children(NULL))
STEP(have_the_manager_spawn, join(spawn_with(ATTR(.flags = KLOOM_BOUND), spawn_children, NULL)))
STEP(share_a_read_lock, (lock_to_read(), unlock_rwlock()))
STEP(add_a_member, add_member(group, succeed, NULL))
STEP(resolve,
     CHECK_EQ(kloom_resolve("localhost:1", NULL, &(struct kloom_address){ 0 }, 1, patience()), 1))

FIXTURE(apart){};

FIXTURE_VARIANT(apart)
{
	void (*use)(void);
};

#define APART(name)                      \
	FIXTURE_VARIANT_ADD(apart, name) \
	{                                \
		name                     \
	}

APART(use_all_inner_locks);
APART(sleep_and_yield);
APART(have_children);
APART(have_the_manager_spawn);
APART(share_a_read_lock);
APART(send_item);
APART(add_a_member);
APART(resolve);
APART(converse);
APART(use_own_connection);

static void (*use)(void);

FIXTURE_SETUP(apart)
{
	use = variant->use;
}

FIXTURE_TEARDOWN(apart)
{
}

static void *write_and_use(void *writes)
{
	if (writes)
		shared = 1;
	use();
	count(&step);
	return NULL;
}

/* The first task's thread is gone by then, so its record and its worker are there to be reused. */
static int reports_apart(bool writes)
{
	make_objects(3, false);
	CHECK_OK(kloom_spawn(NULL, ATTR(.name = "first"), write_and_use, as_ptr(writes)));
	AWAIT(peek(&step) && stats().threads == 1);
	use();
	CHECK_EQ(shared, writes);
	return peek(&reports);
}

TASK_TEST_F(apart, is_no_race_in_itself, DEFAULT_CONFIG)
{
	CHECK_EQ(reports_apart(false), 0);
}

TASK_TEST_F(apart, hides_no_race, DEFAULT_CONFIG)
{
	CHECK_EQ(reports_apart(true), 1);
}

static void *read_into_shared(void *unused)
{
	CHECK_EQ(kloom_read(pair[0], (void *)&shared, 1, patience()), 1);
	count(&step);
	return unused;
}

TASK_TEST(a_read_counts_as_a_write_of_its_buffer, DEFAULT_CONFIG)
{
	unix_pair(pair);
	put_byte(pair[1], 1);
	spawn(read_into_shared, NULL);
	AWAIT(peek(&step));
	CHECK_EQ(shared, 1);
	CHECK_EQ(peek(&reports), 1);
}

TEST_HARNESS_MAIN
