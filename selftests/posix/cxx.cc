// SPDX-License-Identifier: GPL-2.0-only
// What C++ adds to a thread: destructors, exceptions, and the standard library's waits.
#include <cxxabi.h>
#include <kselftest.h>

#include <condition_variable>
#include <future>
#include <string>
#include <thread>

#include "posix.h"

static std::string trail;
static atomic_int ready;

struct Marker {
	char letter;

	~Marker()
	{
		nap();
		trail += letter;
	}
};

static void *unwind(void *exits)
{
	thread_local Marker own{ 't' };
	Marker outer{ 'a' };

	try {
		Marker inner{ 'b' };

		if (exits)
			pthread_exit(exits);
		ready = 1;
		sleep(3600);
	} catch (abi::__forced_unwind &) {
		trail += 'c';
		throw;
	}
	return &own;
}

static void a_cancel_runs_destructors()
{
	pthread_t thread = start_thread(unwind, nullptr);

	AWAIT(ready);
	await_waiters();
	CHECK_OK(pthread_cancel(thread));
	CHECK_EQ(join_thread(thread), PTHREAD_CANCELED);
	CHECK_STREQ(trail.c_str(), "bcat");
}

static void exit_runs_destructors_in_each_thread_anew()
{
	CHECK_EQ(in_thread(unwind, &ready), &ready);
	CHECK_EQ(in_thread(unwind, &ready), &ready);
	CHECK_STREQ(trail.c_str(), "bcatbcat");
}

static void *rethrow_own(void *own)
{
	CHECK(!std::current_exception());
	try {
		try {
			throw(intptr_t) own;
		} catch (...) {
			ready++;
			AWAIT(ready == CROWD);
			throw;
		}
	} catch (intptr_t caught) {
		CHECK_EQ(caught, own);
	}
	return nullptr;
}

static void the_current_exception_is_a_threads_own()
{
	in_crowd(rethrow_own);
}

static void *use_static(void *)
{
	static int value = (await_waiters(), ++ready);

	return as_ptr(value);
}

static void a_static_is_initialised_once_while_others_wait()
{
	CHECK_EQ(in_crowd(use_static), CROWD);
}

static void a_future_times_out_and_then_delivers()
{
	std::promise<int> promise;
	std::future<int> given = promise.get_future();

	CHECK(given.wait_for(std::chrono::milliseconds(BRIEF_MS)) == std::future_status::timeout);
	auto doubled = std::async(std::launch::async, [&] { return 2 * given.get(); });
	await_waiters();
	promise.set_value(21);
	CHECK_EQ(doubled.get(), 42);
}

static void a_thread_can_notify_as_it_ends()
{
	std::condition_variable ended;
	static std::mutex mutex;
	std::unique_lock lock(mutex);
	std::thread thread([&] {
		ready = 1;
		std::notify_all_at_thread_exit(ended, std::unique_lock(mutex));
	});

	ended.wait(lock);
	CHECK(ready);
	lock.unlock();
	thread.join();
}

static void *call(void *body)
{
	alarm(case_seconds());
	reinterpret_cast<void (*)()>(body)();
	return nullptr;
}

// In a created thread of a process of its own.
static void run_case(const char *name, void (*body)())
{
	fflush(stdout);
	ksft_test_result(!wait_child(start_process_thread(call, as_ptr(body))), "%s\n", name);
}

#define RUN_CASE(body) run_case(#body, body)

int main()
{
	ksft_print_header();
	ksft_set_plan(6);
	RUN_CASE(a_cancel_runs_destructors);
	RUN_CASE(exit_runs_destructors_in_each_thread_anew);
	RUN_CASE(the_current_exception_is_a_threads_own);
	RUN_CASE(a_static_is_initialised_once_while_others_wait);
	RUN_CASE(a_future_times_out_and_then_delivers);
	RUN_CASE(a_thread_can_notify_as_it_ends);
	ksft_finished();
}
