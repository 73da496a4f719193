// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tasks and threads take random steps with random deadlines, while they are cancelled and
 * preempted, and then the books must balance. KLOOM_TEST_SEED picks the steps.
 */
/* vm: --cpus 4 --parallel */
/* quick: 6.12 */
#include "lib/sync.h"

#define WORKERS 12
#define THREADS 2
#define CHANNELS 3
#define CLOSES 64
#define PERMITS 3
#define MOST_ITEMS (1 << 21)

#define STORMY .executors = 4, .slice = 200 * USEC

typedef void step_fn(unsigned int *seed);

static struct {
	step_fn *step;
	_Atomic kloom_task_t workers[WORKERS + 1]; /* the last is for the threads */
	atomic_bool over;
	atomic_int streams, steps, timeouts, cancels;
} storm;

static bool one_in(unsigned int *seed, int odds)
{
	return !random_below(seed, odds);
}

static int64_t some_deadline(unsigned int *seed)
{
	return one_in(seed, 4) ? 0 : kloom_now() + random_below(seed, 300) * USEC * slowdown();
}

/* Whether a wait succeeded. It may only have failed in the ways that the storm brings about. */
static bool succeeded(int result)
{
	if (result == -ETIME) {
		storm.timeouts++;
	} else if (result == -ECANCELED) {
		/*
		 * A cancel can reach the groups that a member owns just before it reaches the
		 * member.
		 */
		AWAIT(kloom_cancelled());
		storm.cancels++;
	} else {
		CHECK_GE(result, 0);
	}
	return result >= 0;
}

/* Now and then, gives up the CPU or keeps it for longer than a slice. */
static void dawdle(unsigned int *seed)
{
	if (one_in(seed, 200)) {
		for (int64_t end = kloom_now() + 500 * USEC; kloom_now() < end;)
			;
	} else if (one_in(seed, 8)) {
		kloom_self() ? kloom_yield() : sched_yield();
	}
}

static void *take_steps(void *slot)
{
	unsigned int seed = random_seed(++storm.streams);

	storm.workers[as_int(slot)] = kloom_self();
	while (!storm.over && !kloom_cancelled()) {
		storm.step(&seed);
		storm.steps++;
		/* The handle may be stale. */
		if (one_in(&seed, 50))
			kloom_cancel(storm.workers[random_below(&seed, WORKERS)]);
	}
	return NULL;
}

static void *keep_a_worker(void *slot)
{
	while (!storm.over)
		join(spawn(take_steps, slot));
	return NULL;
}

/* Lasts until *progress has reached the goal. */
static void weather(step_fn *step, const atomic_int *progress, int goal)
{
	pthread_t threads[THREADS];
	kloom_task_t *keepers;

	storm.step = step;
	keepers = spawn_many(WORKERS, keep_a_worker);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start_thread(take_steps, as_ptr(WORKERS));
	while (*progress < goal || !storm.timeouts || !storm.cancels)
		nap();
	storm.over = true;
	join_all(keepers, WORKERS);
	for (int i = 0; i < THREADS; i++)
		join_thread(threads[i]);
	printf("# seed %ld: %d steps, %d time-outs, %d cancels\n", env_number("KLOOM_TEST_SEED", 1),
	       storm.steps, storm.timeouts, storm.cancels);
}

/* Channels. Each set of them is closed in its turn, and the next one takes over. */

static struct {
	struct kloom_chan *sets[CLOSES + 1][CHANNELS];
	atomic_int closes, numbered, delivered;
	atomic_char sent[MOST_ITEMS], received[MOST_ITEMS];
} post;

static void open_channels(void)
{
	static const size_t capacities[CHANNELS] = { 0, 1, 64 };

	for (int set = 0; set <= CLOSES; set++)
		for (int i = 0; i < CHANNELS; i++)
			post.sets[set][i] = new_chan(capacities[i]);
}

static struct kloom_chan *some_channel(unsigned int *seed)
{
	return post.sets[post.closes][random_below(seed, CHANNELS)];
}

static int new_item(void)
{
	int item = post.numbered++;

	CHECK_LT(item, MOST_ITEMS);
	return item;
}

static void book(bool sending, int item, int result)
{
	if (result == -EPIPE || !succeeded(result))
		return;
	if (sending) {
		post.sent[item]++;
	} else {
		post.received[item]++;
		post.delivered++;
	}
}

static void send_or_receive(unsigned int *seed)
{
	struct kloom_chan *chan = some_channel(seed);
	bool sending = one_in(seed, 2);
	int item = sending ? new_item() : -1;
	int result = sending ? kloom_chan_send(chan, &item, some_deadline(seed)) :
			       kloom_chan_recv(chan, &item, some_deadline(seed));

	book(sending, item, result);
}

static void select_some(unsigned int *seed)
{
	int items[10], count = 2 + random_below(seed, one_in(seed, 8) ? 9 : 2), index;
	struct kloom_case cases[10];

	for (int i = 0; i < count; i++) {
		items[i] = one_in(seed, 2) ? new_item() : -1;
		cases[i] = items[i] >= 0 ? kloom_on_send(some_channel(seed), &items[i]) :
					   kloom_on_recv(some_channel(seed), &items[i]);
	}
	index = kloom_select(cases, count, some_deadline(seed));
	if (succeeded(index))
		book(cases[index].kind == KLOOM_CASE_SEND, items[index], cases[index].result);
}

static void use_channels(unsigned int *seed)
{
	int set = post.closes;

	if (one_in(seed, scaled(4000)) && set < CLOSES &&
	    atomic_compare_exchange_strong(&post.closes, &set, set + 1)) {
		for (int i = 0; i < CHANNELS; i++)
			CHECK_OK(kloom_chan_close(post.sets[set][i]));
	}
	if (one_in(seed, 3))
		select_some(seed);
	else
		send_or_receive(seed);
}

static void audit_channels(void)
{
	int item;

	for (int set = 0; set <= CLOSES; set++)
		for (int i = 0; i < CHANNELS; i++)
			while (!kloom_chan_recv(post.sets[set][i], &item, 0))
				post.received[item]++;
	for (item = 0; item < post.numbered; item++)
		if (post.sent[item] != post.received[item])
			FAIL("item %d was sent %d times and received %d times", item,
			     post.sent[item], post.received[item]);
}

TASK_TEST(each_item_that_was_sent_arrives_once, STORMY)
{
	open_channels();
	weather(use_channels, &post.delivered, scaled(100000));
	CHECK_GT(post.closes, 0);
	audit_channels();
}

/* Locks */

static struct {
	struct kloom_mutex mutex;
	struct kloom_cond cond;
	int counter, signalled, woken;
	atomic_int counted;
	struct kloom_sem sem;
	atomic_int holders;
	struct kloom_rwlock rwlock;
	atomic_int readers, writers;
	struct kloom_waitgroup waitgroup;
	struct kloom_once once;
	int successes;
} locks;

static void use_mutex(unsigned int *seed)
{
	int seen;

	if (!succeeded(kloom_mutex_lock(&locks.mutex, some_deadline(seed))))
		return;
	if (one_in(seed, 3)) {
		if (succeeded(kloom_cond_wait(&locks.cond, &locks.mutex, some_deadline(seed))))
			locks.woken++;
	} else {
		locks.signalled += one_in(seed, 4) ? kloom_cond_broadcast(&locks.cond) :
						     kloom_cond_signal(&locks.cond);
	}
	seen = locks.counter;
	dawdle(seed);
	locks.counter = seen + 1;
	locks.counted++;
	CHECK_OK(kloom_mutex_unlock(&locks.mutex));
}

static void use_semaphore(unsigned int *seed)
{
	if (!succeeded(kloom_sem_acquire(&locks.sem, some_deadline(seed))))
		return;
	CHECK_LE(++locks.holders, PERMITS);
	dawdle(seed);
	locks.holders--;
	CHECK_OK(kloom_sem_release(&locks.sem));
}

static void use_rwlock(unsigned int *seed)
{
	bool writing = one_in(seed, 3);
	atomic_int *side = writing ? &locks.writers : &locks.readers;

	if (!succeeded(writing ? kloom_rwlock_write(&locks.rwlock, some_deadline(seed)) :
				 kloom_rwlock_read(&locks.rwlock, some_deadline(seed))))
		return;
	++*side;
	dawdle(seed);
	CHECK_EQ(locks.writers, writing);
	CHECK(!writing || !locks.readers);
	--*side;
	CHECK_OK(kloom_rwlock_unlock(&locks.rwlock));
}

static void use_waitgroup(unsigned int *seed)
{
	CHECK_OK(kloom_waitgroup_add(&locks.waitgroup, 1));
	dawdle(seed);
	CHECK_OK(kloom_waitgroup_done(&locks.waitgroup));
	succeeded(kloom_waitgroup_wait(&locks.waitgroup, some_deadline(seed)));
}

static int seldom_succeed(void *seed)
{
	dawdle(seed);
	return one_in(seed, 100) ? ++locks.successes : -ETIME;
}

static void use_once(unsigned int *seed)
{
	if (succeeded(kloom_once_call(&locks.once, seldom_succeed, seed, some_deadline(seed))))
		CHECK_EQ(locks.successes, 1);
}

static void audit_locks(void)
{
	CHECK_OK(kloom_mutex_lock(&locks.mutex, 0));
	CHECK_EQ(locks.counter, locks.counted);
	CHECK_EQ(locks.woken, locks.signalled);
	for (int i = 0; i < PERMITS; i++)
		CHECK_OK(kloom_sem_acquire(&locks.sem, 0));
	CHECK_EQ(kloom_sem_acquire(&locks.sem, 0), -ETIME);
	CHECK_OK(kloom_rwlock_write(&locks.rwlock, 0));
	CHECK_OK(kloom_waitgroup_wait(&locks.waitgroup, 0));
}

/* Groups and generators */

static void use_anything(unsigned int *seed);

struct family {
	int limit;
	atomic_int started, running, cleaned_up;
};

static void count_cleanup(void *family)
{
	((struct family *)family)->cleaned_up++;
}

static int run_member(void *arg)
{
	unsigned int seed = random_seed(++storm.streams);
	struct family *family = arg;

	family->started++;
	CHECK_LE(++family->running, family->limit);
	CHECK_OK(kloom_cleanup_push(count_cleanup, family));
	use_anything(&seed);
	family->running--;
	return one_in(&seed, 10) ? -EIO : 0;
}

static void use_group(unsigned int *seed)
{
	struct family family = { .limit = 1 + random_below(seed, 3) };
	int64_t deadline = one_in(seed, 2) ? some_deadline(seed) : 0;
	struct kloom_group *group = new_group(GROUP(.limit = family.limit, .deadline = deadline));
	int spawned = 0, result;

	for (int i = 0; i < 4; i++) {
		result = kloom_group_spawn(group, ATTR(.flags = one_in(seed, 4) ? KLOOM_EAGER : 0),
					   run_member, &family, some_deadline(seed));
		CHECK(!result || result == -ETIME || result == -ECANCELED);
		spawned += !result;
	}
	if (one_in(seed, 2)) {
		result = kloom_group_wait(group, KLOOM_NEVER);
		CHECK(!result || result == -EIO || result == -ETIME || result == -ECANCELED);
		CHECK_EQ(family.cleaned_up, spawned);
	} else if (!kloom_group_wait_first(group, NULL, NULL, some_deadline(seed))) {
		CHECK_GT(family.cleaned_up, 0);
	}
	CHECK_OK(kloom_group_free(group));
	CHECK_EQ(family.started, spawned);
	CHECK_EQ(family.cleaned_up, spawned);
}

static int count_up(struct kloom_generator *generator, void *unused)
{
	int error = 0;

	(void)unused;
	for (int i = 0; !error; i++)
		error = kloom_generator_yield(generator, &i);
	return error;
}

static void use_generator(unsigned int *seed)
{
	struct kloom_generator *generator;
	int item, expected = 0;

	if (!succeeded(kloom_generator_new(&generator, sizeof(item), NULL, count_up, NULL)))
		return;
	for (int i = 0; i < 4; i++)
		if (succeeded(kloom_generator_next(generator, &item, some_deadline(seed))))
			CHECK_EQ(item, expected++);
	CHECK_OK(kloom_generator_free(generator));
}

static void use_anything(unsigned int *seed)
{
	static step_fn *const for_anyone[] = { use_channels,  use_channels,  use_mutex,
					       use_mutex,     use_semaphore, use_rwlock,
					       use_waitgroup, use_once };

	if (kloom_self() && one_in(seed, 10))
		one_in(seed, 3) ? use_generator(seed) : use_group(seed);
	else
		for_anyone[random_below(seed, ARRAY_SIZE(for_anyone))](seed);
}

TASK_TEST(every_primitive_at_once_loses_nothing, STORMY)
{
	open_channels();
	kloom_sem_init(&locks.sem, PERMITS);
	weather(use_anything, &storm.steps, scaled(10000));
	audit_channels();
	audit_locks();
}

/* Deadlines would hide a lost wake-up, so here each step needs the one before it. */

static struct kloom_chan *crossed[2];

static void *meet_in_select(void *index)
{
	int side = as_int(index) % 2, item = 0;
	struct kloom_case cases[] = { kloom_on_send(crossed[side], &item),
				      kloom_on_recv(crossed[!side], &item) };

	for (int i = 0; i < scaled(3000); i++) {
		CHECK_GE(kloom_select(cases, 2, patience()), 0);
		CHECK_OK(kloom_mutex_lock(&locks.mutex, patience()));
		locks.counter++;
		CHECK_OK(kloom_mutex_unlock(&locks.mutex));
	}
	return NULL;
}

TASK_TEST(selects_that_need_each_other_always_meet, STORMY)
{
	pthread_t thread;

	crossed[0] = new_chan(0);
	crossed[1] = new_chan(0);
	join_all(spawn_many(2, meet_in_select), 2);
	thread = start_thread(meet_in_select, as_ptr(1));
	meet_in_select(as_ptr(0));
	join_thread(thread);
	CHECK_EQ(locks.counter, 4 * scaled(3000));
}

TEST_HARNESS_MAIN
