// SPDX-License-Identifier: GPL-2.0-only
/* A task that blocks its thread, for whatever reason, holds up no other task of its executor. */
#include <netdb.h>

#include "lib/resolver.h"
#include "lib/runnable.h"
#include "lib/slow_page.h"

/* Only the caller can release the task, so without a hand-off this never returns. */
static kloom_task_t start_blocked(kloom_fn fn, void *arg)
{
	kloom_task_t task = spawn(fn, arg);

	AWAIT(started);
	tick(10);
	CHECK_EQ(finished, 0);
	CHECK_GT(stats().handoffs, 0);
	return task;
}

/* With a slice this long, no preemption can stand in for the hand-off. */
#define HANDOFF_ONLY ONE_EXECUTOR, .slice = 3600 * SEC

TASK_TEST(plain_read, HANDOFF_ONLY)
{
	kloom_task_t task;
	int fds[2];

	CHECK_SYS(pipe(fds));
	task = start_blocked(block_for_byte, as_ptr(fds[0]));
	put_byte(fds[1], 'x');
	CHECK_EQ(join(task), 'x');
}

static void *lock_mutex(void *mutex)
{
	started++;
	CHECK_OK(pthread_mutex_lock(mutex));
	CHECK_OK(pthread_mutex_unlock(mutex));
	return give_back(NULL);
}

TASK_TEST(pthread_mutex_in_a_shared_task, HANDOFF_ONLY, .flags = KLOOM_SHARED_TLS)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	kloom_task_t task;

	CHECK_OK(kloom_bind());
	CHECK_OK(pthread_mutex_lock(&mutex));
	task = start_blocked(lock_mutex, &mutex);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	kloom_unbind();
	join(task);
}

static void *touch(void *page)
{
	started++;
	return give_back(as_ptr(*(volatile char *)page));
}

static void check_fault_holds_up_only(kloom_fn first_byte_of)
{
	static const char contents[PAGE] = "x";
	int faults;
	void *page = map_slow_page(&faults);
	struct uffdio_copy copy = { .dst = (uintptr_t)page,
				    .src = (uintptr_t)contents,
				    .len = PAGE };
	kloom_task_t task = start_blocked(first_byte_of, page);
	struct uffd_msg event;

	CHECK_EQ(kloom_read(faults, &event, sizeof(event), patience()), sizeof(event));
	/* New tasks map and touch memory meanwhile. */
	join_all(spawn_many(100, give_back), 100);
	CHECK_SYS(ioctl(faults, UFFDIO_COPY, &copy));
	CHECK_EQ(join(task), 'x');
}

TASK_TEST(page_fault, HANDOFF_ONLY)
{
	check_fault_holds_up_only(touch);
}

static void *send_through_socket(void *page)
{
	int fds[2];

	unix_pair(fds);
	started++;
	CHECK_EQ(kloom_write(fds[1], page, 1, patience()), 1);
	return give_back(as_ptr(get_byte(fds[0])));
}

TASK_TEST(page_fault_inside_a_transfer, HANDOFF_ONLY)
{
	check_fault_holds_up_only(send_through_socket);
}

static void *block_then_spin(void *fd)
{
	CHECK_EQ(preadv2((int)as_int(fd), &(struct iovec){ &(char){ 0 }, 1 }, 1, -1, 0), 1);
	return spin(NULL);
}

TASK_TEST(tasks_that_wake_without_an_executor_take_turns, ONE_EXECUTOR, .slice = SAMPLED_SLICE)
{
	kloom_task_t tasks[8];
	int fds[2];

	CHECK_SYS(pipe(fds));
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = spawn_eager(block_then_spin, as_ptr(fds[0]));
	CHECK_EQ(write(fds[1], "12345678", ARRAY_SIZE(tasks)), ARRAY_SIZE(tasks));
	AWAIT(started == ARRAY_SIZE(tasks));
	check_few_threads_are_runnable();
	released = true;
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		join(tasks[i]);
}

static void *sleep_in_libc(void *unused)
{
	block_thread(50 * 1000);
	return give_back(unused);
}

TASK_TEST(does_not_happen_when_cooperative, ONE_COOPERATIVE)
{
	spawn_eager(sleep_in_libc, NULL);
	CHECK_EQ(finished, 1);
	CHECK_EQ(stats().handoffs, 0);
}

#define LOOKUPS 100

static int name_server;

static void *look_up(void *unused)
{
	const struct addrinfo hints = { .ai_family = AF_INET };
	struct addrinfo *found;

	CHECK_EQ(getaddrinfo("silent.test.", NULL, &hints, &found), EAI_NONAME);
	return give_back(unused);
}

static void *read_files_during_lookups(void *unused)
{
	static struct query {
		struct sockaddr from;
		unsigned char packet[128];
		ssize_t size;
	} queries[LOOKUPS];
	int count = scaled(LOOKUPS);
	kloom_task_t *tasks = spawn_many(count, look_up);

	for (struct query *q = queries; q < queries + count; q++) {
		socklen_t size = sizeof(q->from);

		q->size = recvfrom(name_server, q->packet, sizeof(q->packet), 0, &q->from, &size);
		CHECK_GT(q->size, 0);
	}

	for (int i = 0; i < 10; i++)
		CHECK_EQ(join(spawn(await_byte, as_ptr(open("/etc/resolv.conf", O_RDONLY)))), 'n');
	CHECK_EQ(finished, 0);

	for (struct query *q = queries; q < queries + count; q++) {
		/* The question comes back as an answer: no such name. */
		q->packet[2] |= 0x80;
		q->packet[3] = 0x83;
		CHECK_SYS(sendto(name_server, q->packet, q->size, 0, &q->from, sizeof(q->from)));
	}
	join_all(tasks, count);
	return unused;
}

TEST(getaddrinfo_with_a_silent_name_server)
{
	name_server = private_names("");
	run(CONFIG(ONE_EXECUTOR), read_files_during_lookups, NULL);
}

static long thread_switches(void)
{
	struct rusage usage;

	CHECK_SYS(getrusage(RUSAGE_SELF, &usage));
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* waitpid() marks its thread as asleep while it looks at the children, even with WNOHANG. */
TASK_TEST(does_not_happen_to_a_thread_that_keeps_its_cpu, ONE_EXECUTOR,
	  .slice = SHORT_SLICE * slowdown())
{
	long switches = 0, handoffs = 0;

	CHECK_OK(kloom_bind());
	for (int i = 0; i < scaled(50); i++)
		if (!fork_child())
			pause();
	for (int round = 0; round < scaled(200); round++) {
		int64_t end = kloom_now() + 4 * SHORT_SLICE * slowdown();

		switches -= thread_switches();
		handoffs -= (long)stats().handoffs;
		while (kloom_now() < end)
			CHECK_EQ(waitpid(-1, NULL, WNOHANG), 0);
		handoffs += (long)stats().handoffs;
		switches += thread_switches();
		CHECK_OK(kloom_sleep(USEC));
	}
	CHECK_LE(handoffs, switches);
}

TEST_HARNESS_MAIN
