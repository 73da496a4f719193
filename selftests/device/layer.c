// SPDX-License-Identifier: GPL-2.0-only
/*
 * A kloom program that links libkloom-posix: cancels and deadlines reach the waits of libraries.
 * quick: 6.1/1 6.12/2
 * tasks: default
 */
#include <curl/curl.h>
#include <openssl/ssl.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/uio.h>

#include "lib/system.h"
#include "lib/tasks.h"

#define OWN ATTR(.flags = KLOOM_OWN_TLS)
#define CALLERS 16

static int sockets[2], pipes[2], listener, poller;
static struct sockaddr_in address;

static long make_call(intptr_t which)
{
	static char bytes[1 << 20];
	struct iovec vector = { bytes, 1 };
	struct epoll_event event;
	fd_set set = { 0 };

	FD_SET(pipes[0], &set);
	switch (which) {
	case 0:
		return read(sockets[0], bytes, 1);
	case 1:
		return read(pipes[0], bytes, 1);
	case 2:
		return readv(sockets[0], &vector, 1);
	case 3:
		return recv(sockets[0], bytes, 1, MSG_PEEK);
	case 4:
		while (write(sockets[0], bytes, sizeof(bytes)) > 0)
			;
		return -1;
	case 5:
		return accept(listener, NULL, NULL);
	case 6:
		return poll(&(struct pollfd){ pipes[0], POLLIN, 0 }, 1, -1);
	case 7:
		return select(pipes[0] + 1, &set, NULL, NULL, NULL);
	case 8:
		return epoll_wait(poller, &event, 1, -1);
	}
	return nanosleep(&(struct timespec){ .tv_sec = 3600 }, NULL);
}

#define CALLS 10

static void *expect_cancel(void *which)
{
	CHECK_EQ(make_call(as_int(which)), -1);
	CHECK_EQ(errno, ECANCELED);
	return NULL;
}

/* With one thread and no hand-off, a call that blocked would stop the whole case. */
TASK_TEST(a_cancel_ends_each_wait_that_may_fail, .executors = 1,
	  .flags = KLOOM_COOPERATIVE | KLOOM_OWN_TLS)
{
	kloom_task_t *tasks;

	CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	CHECK_SYS(pipe(pipes));
	listener = tcp_listener(&address);
	CHECK_SYS(fcntl(listener, F_SETFL, 0));
	poller = CHECK_SYS(epoll_create1(0));
	tasks = spawn_many(CALLS, expect_cancel);
	await_waiters();
	cancel_all(tasks, CALLS);
	join_all(tasks, CALLS);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static int stage;

static void *wait_regardless(void *unused)
{
	CHECK_OK(pthread_mutex_lock(&mutex));
	stage = 1;
	CHECK_OK(pthread_cond_wait(&cond, &mutex));
	stage = 2;
	CHECK_SYS(sem_wait(&semaphore));
	stage = 3;
	return unused;
}

TASK_TEST(waits_that_cannot_fail_ignore_it, .executors = 1,
	  .flags = KLOOM_COOPERATIVE | KLOOM_OWN_TLS)
{
	kloom_task_t task;

	CHECK_SYS(sem_init(&semaphore, false, 0));
	CHECK_OK(pthread_mutex_lock(&mutex));
	task = spawn_eager(wait_regardless, NULL);
	CHECK_OK(kloom_cancel(task));
	await_waiters();
	CHECK_EQ(stage, 0);
	CHECK_OK(pthread_mutex_unlock(&mutex));
	await_waiters();
	CHECK_EQ(stage, 1);
	CHECK_OK(pthread_cond_signal(&cond));
	await_waiters();
	CHECK_EQ(stage, 2);
	CHECK_SYS(sem_post(&semaphore));
	join(task);
	CHECK_EQ(stage, 3);
}

static void *read_a_byte(void *unused)
{
	char byte;

	(void)unused;
	return as_ptr(read(pipes[0], &byte, 1));
}

TASK_TEST(a_shared_task_waits_on_in_libc, TWO_EXECUTORS)
{
	kloom_task_t plain, own;

	CHECK_SYS(pipe(pipes));
	plain = spawn_with(ATTR(.flags = KLOOM_SHARED_TLS), read_a_byte, NULL);
	own = spawn(read_a_byte, NULL);
	CHECK_OK(kloom_cancel(plain));
	CHECK_OK(kloom_cancel(own));
	CHECK_EQ(join(own), -1);
	CHECK_EQ(kloom_join(plain, NULL, soon()), -ETIME);
	put_byte(pipes[1], 'x');
	CHECK_EQ(join(plain), 1);
}

static void *sleep_shielded(void *unused)
{
	CHECK_OK(kloom_cancel(kloom_self()));
	kloom_shield();
	CHECK_SYS(usleep(1000));
	kloom_unshield();
	CHECK_EQ(usleep(1000), -1);
	return unused;
}

TASK_TEST(a_shield_holds_and_a_kill_ends_the_wait, ONE_EXECUTOR)
{
	kloom_task_t task;

	join(spawn(sleep_shielded, NULL));
	CHECK_SYS(pipe(pipes));
	task = spawn_with(ATTR(.flags = KLOOM_EAGER), read_a_byte, NULL);
	CHECK_OK(kloom_kill(task));
	CHECK_EQ(kloom_join(task, NULL, patience()), -EOWNERDEAD);
}

static void *exit_with_lock(void *lock)
{
	CHECK_OK(pthread_mutex_lock(lock));
	nap();
	_exit(0);
}

TEST(a_robust_mutex_may_be_shared_with_another_process)
{
	pthread_mutex_t *lock = shared_memory(sizeof(*lock));
	pthread_mutexattr_t attr;
	pid_t child;

	CHECK_OK(pthread_mutexattr_init(&attr));
	CHECK_OK(pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST));
	CHECK_OK(pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED));
	CHECK_OK(pthread_mutex_init(lock, &attr));
	child = fork_child();
	if (!child)
		run(NULL, exit_with_lock, lock);
	CHECK_OK(wait_child(child));
	CHECK_EQ(pthread_mutex_trylock(lock), EOWNERDEAD);
}

static atomic_int failures;

static int fetch(void *unused)
{
	CURL *curl = curl_easy_init();
	char url[64];

	(void)unused;
	snprintf(url, sizeof(url), "http://127.0.0.1:%d/", ntohs(address.sin_port));
	CHECK_OK(curl_easy_setopt(curl, CURLOPT_URL, url));
	CHECK_OK(curl_easy_setopt(curl, CURLOPT_PROXY, ""));
	failures += curl_easy_perform(curl) != CURLE_OK;
	curl_easy_cleanup(curl);
	return 0;
}

static int shake_hands(void *context)
{
	int fd = CHECK_SYS(socket(AF_INET, SOCK_STREAM, 0));
	SSL *ssl = SSL_new(context);

	CHECK_SYS(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	CHECK(SSL_set_fd(ssl, fd));
	CHECK_EQ(SSL_get_error(ssl, SSL_connect(ssl)), SSL_ERROR_SYSCALL);
	failures += errno == ECANCELED;
	SSL_free(ssl);
	return 0;
}

/* The server hears each client's first words, and never answers. */
static void check_library(int (*call)(void *arg), void *arg)
{
	struct kloom_group *group;

	listener = tcp_listener(&address);
	CHECK_OK(kloom_group_new(&group, NULL));
	for (int i = 0; i < CALLERS; i++)
		CHECK_OK(kloom_group_spawn(group, OWN, call, arg, KLOOM_NEVER));
	for (int i = 0; i < CALLERS; i++)
		CHECK_GE(read_byte(kloom_accept(listener, NULL, NULL, patience()), patience()), 0);
	CHECK_EQ(failures, 0);
	CHECK_LE(stats().threads, 2);
	CHECK_OK(kloom_group_free(group));
	CHECK_EQ(failures, CALLERS);
}

TASK_TEST(a_group_ends_the_waits_of_libcurl, ONE_COOPERATIVE)
{
	CHECK_OK(curl_global_init(CURL_GLOBAL_DEFAULT));
	check_library(fetch, NULL);
}

TASK_TEST(a_group_ends_the_waits_of_openssl, ONE_COOPERATIVE)
{
	check_library(shake_hands, SSL_CTX_new(TLS_client_method()));
}

static int sleep_an_hour(void *unused)
{
	(void)unused;
	failures += sleep(3600) && errno == ECANCELED;
	return 0;
}

TASK_TEST(a_groups_deadline_ends_a_wait_in_libc, ONE_EXECUTOR)
{
	struct kloom_group *group;

	CHECK_OK(kloom_group_new(&group, &(struct kloom_group_config){ .deadline = soon() }));
	if (kloom_group_spawn(group, NULL, sleep_an_hour, NULL, KLOOM_NEVER) == -ECANCELED)
		failures++;
	CHECK_EQ(kloom_group_wait(group, patience()), -ETIME);
	CHECK_EQ(failures, 1);
}

static void *cancel_until_released(void *group)
{
	while (!released)
		CHECK_OK(kloom_group_cancel(*(struct kloom_group * _Atomic *)group));
	return NULL;
}

TASK_TEST(a_cancel_during_the_spawn_ends_a_wait_in_libc, ONE_EXECUTOR)
{
	static struct kloom_group *_Atomic newest;
	struct kloom_group *group;
	pthread_t thread;

	CHECK_OK(kloom_group_new(&group, NULL));
	newest = group;
	thread = start_thread(cancel_until_released, &newest);
	for (int i = 1; i <= 100; i++) {
		CHECK_OK(kloom_group_new(&group, NULL));
		newest = group;
		if (kloom_group_spawn(group, NULL, sleep_an_hour, NULL, KLOOM_NEVER) == -ECANCELED)
			failures++;
		CHECK_EQ(kloom_group_wait(group, patience()), -ECANCELED);
		CHECK_EQ(failures, i);
	}
	released = true;
	join_thread(thread);
}

TEST_HARNESS_MAIN
