// SPDX-License-Identifier: GPL-2.0-only
/* A task that computes holds up no other, and does not notice being preempted. */
/* quick: 6.1/1 6.12/2 */
#include "lib/computing.h"
#include "lib/runnable.h"
#include "lib/seccomp.h"
#include "uapi/kloom.h"

#define SPINNERS 12
#define SAMPLES 21

static atomic_bool has_run[SPINNERS];

static void *spin_visibly(void *index)
{
	while (!released)
		atomic_store_explicit(&has_run[as_int(index)], true, memory_order_relaxed);
	return NULL;
}

/* Gives how many spinners have run since the last call. */
static int take_turns_seen(void)
{
	int count = 0;

	for (int i = 0; i < SPINNERS; i++)
		count += atomic_exchange(&has_run[i], false);
	return count;
}

static void await_a_turn_each(void)
{
	take_turns_seen();
	for (int i = 0; i < SPINNERS; i++)
		AWAIT(has_run[i]);
}

static void release(kloom_task_t *tasks, int count)
{
	released = true;
	join_all(tasks, count);
}

TASK_TEST(spinners_and_a_ticker_all_get_turns, ONE_EXECUTOR)
{
	kloom_task_t *spinners = spawn_many(SPINNERS, spin_visibly);

	for (int round = 0; round < 5; round++)
		await_a_turn_each();
	CHECK_GE(stats().preemptions, SPINNERS);
	release(spinners, SPINNERS);
}

TASK_TEST(woken_task_goes_before_those_that_used_up_a_slice, ONE_EXECUTOR,
	  .slice = 4 * MSEC * slowdown())
{
	kloom_task_t *spinners = spawn_many(SPINNERS, spin_visibly);
	int ahead[SAMPLES];

	await_a_turn_each();
	for (int i = 0; i < SAMPLES; i++) {
		take_turns_seen();
		tick(1);
		ahead[i] = take_turns_seen();
	}
	/* With a single queue, all spinners would be ahead. */
	CHECK_LE(median(ahead, SAMPLES), SPINNERS / 4);
	release(spinners, SPINNERS);
}

static int rally[2];

static void *return_ball(void *side)
{
	int fd = rally[as_int(side)];

	while (read_byte(fd, KLOOM_NEVER) > 0)
		(void)kloom_write(fd, "o", 1, KLOOM_NEVER);
	return NULL;
}

TASK_TEST(spinners_get_turns_though_woken_tasks_never_run_out, ONE_EXECUTOR)
{
	kloom_task_t *spinners = spawn_many(SPINNERS, spin_visibly);
	kloom_task_t *players;

	await_a_turn_each();
	unix_pair(rally);
	players = spawn_many(2, return_ball);
	put_byte(rally[0], 'o');
	for (int round = 0; round < 3; round++)
		await_a_turn_each();
	cancel_all(players, 2);
	join_all(players, 2);
	release(spinners, SPINNERS);
}

static void *wake_and_compute(void *unused)
{
	while (!released) {
		CHECK_OK(kloom_sleep(SHORT_SLICE));
		compute(3 * MSEC * slowdown());
	}
	return unused;
}

TASK_TEST(spinner_gets_turns_though_woken_tasks_keep_using_up_slices, ONE_EXECUTOR,
	  .slice = MSEC * slowdown())
{
	kloom_task_t *spinner = spawn_many(1, spin_visibly);
	kloom_task_t *stream = spawn_many(6, wake_and_compute);

	for (int round = 0; round < 10; round++) {
		has_run[0] = false;
		AWAIT(has_run[0]);
	}
	release(spinner, 1);
	join_all(stream, 6);
}

static void check_runnable_threads(void)
{
	kloom_task_t *spinners = spawn_many(SPINNERS, spin_visibly);

	await_a_turn_each();
	check_few_threads_are_runnable();
	release(spinners, SPINNERS);
}

TASK_TEST(one_executor_keeps_one_thread_runnable, ONE_EXECUTOR, .slice = SAMPLED_SLICE)
{
	check_runnable_threads();
}

TASK_TEST(two_executors_keep_two_threads_runnable, TWO_EXECUTORS, .slice = SAMPLED_SLICE)
{
	check_runnable_threads();
}

TASK_TEST(new_task_starts_beside_200_spinners, ONE_EXECUTOR, .slice = SHORT_SLICE * slowdown())
{
	int count = scaled(200);
	kloom_task_t *spinners = spawn_many(count, spin);

	AWAIT(started == count);
	for (int i = 0; i < 3; i++)
		CHECK_EQ(join(spawn(give_back, as_ptr(i))), i);
	release(spinners, count);
}

static void *spin_with_sigurg_blocked(void *unused)
{
	sigset_t urgent;

	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &urgent, NULL));
	spin(unused);
	CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &urgent, NULL));
	return NULL;
}

TASK_TEST(task_that_blocks_sigurg_still_loses_its_executor, ONE_EXECUTOR)
{
	kloom_task_t *spinners = spawn_many(2, spin_with_sigurg_blocked);

	AWAIT(started == 2);
	tick(20);
	release(spinners, 2);
}

static void *stay_in_the_kernel(void *unused)
{
	int zeros = CHECK_SYS(open("/dev/zero", O_RDONLY));
	static char buffer[4 << 20];

	started++;
	/* A signal would cut the read short. */
	while (!released)
		CHECK_EQ(read(zeros, buffer, sizeof(buffer)), sizeof(buffer));
	return unused;
}

TASK_TEST(task_that_is_busy_in_the_kernel_loses_its_executor, ONE_EXECUTOR)
{
	kloom_task_t *readers = spawn_many(1, stay_in_the_kernel);

	AWAIT(started);
	tick(20);
	release(readers, 1);
}

static void *read_until_error(void *fd)
{
	int byte;

	/* What it reads comes back, so the socket is never empty. */
	started++;
	while ((byte = read_byte(rally[0], KLOOM_NEVER)) > 0)
		put_byte((int)as_int(fd), (char)byte);
	return as_ptr(byte);
}

TASK_TEST(reader_of_a_socket_that_is_never_empty_lets_others_run, ONE_EXECUTOR)
{
	kloom_task_t reader;

	unix_pair(rally);
	put_byte(rally[1], 'x');
	reader = spawn(read_until_error, as_ptr(rally[1]));
	AWAIT(started);
	tick(20);
	CHECK_OK(kloom_cancel(reader));
	CHECK_EQ(join(reader), -ECANCELED);
	CHECK_EQ(read_byte(rally[0], 0), 'x');
}

static void *spin_between_plain_waits(void *index)
{
	unsigned int seed = random_seed(as_int(index));

	for (int i = 0; i < scaled(10000 / 4 / 2); i++) {
		count_to(random_below(&seed, 30000));
		CHECK_SYS(poll(NULL, 0, i % 16 ? 0 : 1));
		count_to(random_below(&seed, 30000));
		CHECK_SYS(nanosleep(&(struct timespec){ .tv_nsec = 1 }, NULL));
	}
	compute(10 * SHORT_SLICE * slowdown());
	return NULL;
}

TASK_TEST(is_never_seen_as_eintr, TWO_EXECUTORS, .slice = SHORT_SLICE)
{
	join_all(spawn_many(4, spin_between_plain_waits), 4);
	CHECK_GT(stats().preemptions, 0);
}

typedef double vector __attribute__((vector_size(32)));

static double add_in_vectors(double step)
{
	vector sum = { 0 }, steps = { step, 2 * step, 3 * step, 4 * step };

	for (int i = 0; i < 1000; i++)
		sum += steps;
	return sum[0] + sum[1] + sum[2] + sum[3];
}

static void *use_libc_and_vectors(void *index)
{
	static FILE *_Atomic shared;
	long value = 1 + as_int(index);

	if (!shared)
		shared = fopen("/dev/null", "we");
	while (stats().preemptions < (uint64_t)scaled(300)) {
		for (int i = 0; i < 20; i++, value += SPINNERS) {
			char *text;

			errno = (int)as_int(index);
			CHECK(add_in_vectors((double)value) == 10000.0 * (double)value);
			CHECK_EQ(errno, index);
			CHECK_GT(asprintf(&text, "%2000ld", value), 0);
			CHECK_EQ(fprintf(shared, "%.10s", text), 10);
			CHECK_EQ(strtol(text, NULL, 10), value);
			free(text);
		}
	}
	return NULL;
}

TASK_TEST(is_safe_in_malloc_stdio_and_vector_code, TWO_EXECUTORS, .slice = SHORT_SLICE)
{
	join_all(spawn_many(6, use_libc_and_vectors), 6);
}

#define PARKS 1000

static volatile int parks;
static void *volatile depth_of_park[PARKS];

static void signal_as_the_module_does(void)
{
	siginfo_t info = { .si_code = SI_KERNEL, .si_errno = KLOOM_PREEMPT_MARK };

	CHECK_SYS(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGURG, &info));
}

/* Stands in for KLOOM_IOC_PREEMPT, and has the next signal arrive just as that returns. */
static void resume_and_preempt_again(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info;
#if defined(__x86_64__)
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = 0;
#else
	((ucontext_t *)context)->uc_mcontext.regs[0] = 0;
#endif
	depth_of_park[parks++] = context;
	if (parks < PARKS)
		signal_as_the_module_does();
}

TASK_TEST(preemption_of_the_handler_itself_uses_no_more_stack, ONE_EXECUTOR, .slice = 3600 * SEC)
{
	struct sigaction trap = { .sa_sigaction = resume_and_preempt_again,
				  .sa_flags = SA_SIGINFO };

	sigaddset(&trap.sa_mask, SIGURG);
	CHECK_SYS(sigaction(SIGSYS, &trap, NULL));
	intercept(CALL_REQUEST, KLOOM_IOC_PREEMPT, SECCOMP_RET_TRAP);
	signal_as_the_module_does();
	CHECK_EQ(parks, PARKS);
	CHECK_EQ(depth_of_park[PARKS - 1], depth_of_park[0]);
}

static void *compute_for(void *duration)
{
	compute(as_int(duration));
	return give_back(NULL);
}

TASK_TEST(does_not_happen_when_cooperative, ONE_COOPERATIVE)
{
	spawn_eager(compute_for, as_ptr(50 * MSEC));
	CHECK_EQ(finished, 1);
	CHECK_EQ(stats().preemptions, 0);
	CHECK_EQ(stats().handoffs, 0);
}

TASK_TEST(does_not_happen_within_a_slice, ONE_EXECUTOR, .slice = 3600 * SEC)
{
	kloom_task_t first = spawn(compute_for, as_ptr(20 * MSEC));

	join(spawn(compute_for, as_ptr(20 * MSEC)));
	join(first);
	CHECK_EQ(stats().preemptions, 0);
}

TASK_TEST(tiny_slice_is_raised_to_the_floor, ONE_EXECUTOR, .slice = 1)
{
	int64_t start = kloom_now();
	kloom_task_t *spinners = spawn_many(2, spin);

	AWAIT(stats().preemptions >= (uint64_t)scaled(200));
	release(spinners, 2);
	/* The waits above may each cut a slice short. */
	CHECK_LE(stats().preemptions, (kloom_now() - start) / (SHORT_SLICE / 2));
}

/* A hand-off lets the other task have a turn too, so one turn does not prove a preemption. */
static void spin_until_preempted(void)
{
	uint64_t before = stats().preemptions;
	int64_t give_up = patience();

	while (stats().preemptions == before) {
		int turns = finished;

		CHECK_LT(kloom_now(), give_up);
		while (finished == turns)
			;
	}
}

static void *hop_between_cpus(void *unused)
{
	cpu_set_t all, one;

	CHECK_SYS(sched_getaffinity(0, sizeof(all), &all));
	for (int hop = 0; hop < scaled(100); hop++) {
		CPU_ZERO(&one);
		CPU_SET(hop % CPU_COUNT(&all), &one);
		CHECK_SYS(sched_setaffinity(0, sizeof(one), &one));
		spin_until_preempted();
	}
	CHECK_SYS(sched_setaffinity(0, sizeof(all), &all));
	released = true;
	return unused;
}

TASK_TEST(follows_a_task_from_cpu_to_cpu, ONE_EXECUTOR)
{
	kloom_task_t hopper = spawn(hop_between_cpus, NULL);

	for (; !released; finished++)
		tick(1);
	join(hopper);
}

TEST(computing_tasks_need_few_threads_and_let_a_ticker_run)
{
	check_computing_tasks(slowdown() > 1 ? 250 : 1000);
}

TEST_HARNESS_MAIN
