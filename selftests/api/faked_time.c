// SPDX-License-Identifier: GPL-2.0-only
/* Deadlines in a program whose libc tells another time than the kernel. */
#include "lib/sync.h"

#define SPAN (20 * MSEC)

static void *wait_for_a_permit(void *unused)
{
	int64_t deadline = kloom_now() + SPAN;
	struct kloom_sem sem = { 0 };

	CHECK_EQ(kloom_sem_acquire(&sem, deadline), -ETIME);
	CHECK_GE(kloom_now(), deadline);
	return unused;
}

static void *wait_in_each_way(void *unused)
{
	int64_t since = kloom_now();
	struct kloom_ticker ticker;
	int fds[2];

	unix_pair(fds);
	CHECK_OK(kloom_sleep(SPAN));
	CHECK_EQ(read_byte(fds[0], kloom_now() + SPAN), -ETIME);
	CHECK_OK(kloom_ticker_init(&ticker, SPAN));
	CHECK_GT(kloom_ticker_wait(&ticker, KLOOM_NEVER), 0);
	wait_for_a_permit(NULL);
	join_thread(start_thread(wait_for_a_permit, NULL));
	CHECK_GE(kloom_now() - since, 5 * SPAN);
	return unused;
}

/* libfaketime takes over syscall() too, so the parent has to say what the time is. */
static int run_faked(int64_t started_at)
{
	CHECK_GT(llabs(clock_ns(CLOCK_MONOTONIC) - started_at), 3600 * SEC);
	CHECK_GE(kloom_now(), started_at);
	CHECK_LT(kloom_now(), started_at + 3600 * SEC);
	return (int)as_int(run(NULL, wait_in_each_way, NULL));
}

static void check_under_libfaketime(const char *setting)
{
	pid_t child = fork_child();
	char now[32];

	if (!child) {
		snprintf(now, sizeof(now), "%lld", (long long)clock_ns(CLOCK_MONOTONIC));
		CHECK_SYS(setenv("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1", 1));
		CHECK_SYS(setenv("FAKETIME", setting, 1));
		CHECK_SYS(setenv("FAKETIME_DONT_FAKE_MONOTONIC", "0", 1));
		CHECK_SYS(execl("/proc/self/exe", "faked_time", "--faked", now, NULL));
	}
	CHECK_EQ(wait_child(child), 0);
}

TEST(deadlines_hold_when_libc_is_behind)
{
	check_under_libfaketime("-30d");
}

TEST(deadlines_hold_when_libc_is_ahead_and_fast)
{
	check_under_libfaketime("+30d x10");
}

TEST(deadlines_hold_when_libc_stands_still)
{
	check_under_libfaketime("2020-01-01 00:00:00");
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "--faked"))
		return run_faked(strtoll(argv[2], NULL, 10));
	return run_cases(argc, argv);
}
