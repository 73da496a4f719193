// SPDX-License-Identifier: GPL-2.0-only
// C++ keeps the exceptions in flight for each thread, and each task must see only its own.
#include <kloom.h>
#include <kselftest.h>

#include <exception>
#include <vector>

#include "lib/check.h"

static constexpr int tasks = 20;

struct error {
	intptr_t owner;
};

// Lets the other tasks throw and catch, and often comes back on another thread.
static void pause_task()
{
	CHECK_OK(kloom_yield());
	CHECK_OK(kloom_sleep(100 * KLOOM_MICROSECOND));
}

static void *wait_in_try_and_catch(void *arg)
{
	const auto self = reinterpret_cast<intptr_t>(arg);

	CHECK(!std::current_exception());
	try {
		try {
			pause_task();
			throw error{ self };
		} catch (const error &caught) {
			pause_task();
			CHECK_EQ(caught.owner, self);
			throw;
		}
	} catch (const error &rethrown) {
		pause_task();
		CHECK_EQ(rethrown.owner, self);
	}
	CHECK(!std::current_exception());
	return nullptr;
}

static void unwind(int in_flight, int most);

// While it is destroyed by one exception, it waits and starts another.
struct waits_when_destroyed {
	int in_flight, most;

	~waits_when_destroyed()
	{
		pause_task();
		CHECK_EQ(std::uncaught_exceptions(), in_flight);
		if (in_flight < most)
			unwind(in_flight, most);
	}
};

static void unwind(int in_flight, int most)
{
	try {
		waits_when_destroyed guard{ in_flight + 1, most };

		throw error{ in_flight };
	} catch (const error &caught) {
		CHECK_EQ(caught.owner, in_flight);
	}
	pause_task();
	CHECK_EQ(std::uncaught_exceptions(), in_flight);
}

static void *wait_while_unwinding(void *arg)
{
	unwind(0, 1 + reinterpret_cast<intptr_t>(arg) % 3);
	return nullptr;
}

static void *expect_no_exception(void *)
{
	CHECK(!std::current_exception() && !std::uncaught_exceptions());
	return nullptr;
}

static void *spawn_in_catch(void *)
{
	try {
		throw error{};
	} catch (const error &) {
		kloom_attr eager{};

		eager.flags = KLOOM_EAGER;
		CHECK_OK(kloom_spawn(nullptr, &eager, expect_no_exception, nullptr));
		CHECK(std::current_exception());
	}
	return nullptr;
}

static void *run_many(void *fn)
{
	std::vector<kloom_task_t> handles(tasks);

	for (intptr_t i = 0; i < tasks; i++)
		CHECK_OK(kloom_spawn(&handles[i], nullptr, *static_cast<kloom_fn *>(fn),
				     reinterpret_cast<void *>(i)));
	for (kloom_task_t handle : handles)
		CHECK_OK(kloom_join(handle, nullptr, KLOOM_NEVER));
	return nullptr;
}

// A failed check ends the program, so the cases that are left count as failed too.
static void run_case(const char *name, kloom_fn fn)
{
	for (unsigned int executors : { 1, 3 }) {
		kloom_config config{};

		config.executors = executors;
		CHECK_OK(kloom_run(&config, run_many, &fn, nullptr));
	}
	ksft_test_result_pass("%s\n", name);
}

int main()
{
	ksft_print_header();
	ksft_set_plan(3);
	run_case("a_rethrow_throws_the_tasks_own_exception", wait_in_try_and_catch);
	run_case("uncaught_exceptions_counts_the_tasks_own", wait_while_unwinding);
	run_case("a_new_task_inherits_no_exception", spawn_in_catch);
	ksft_finished();
}
