// SPDX-License-Identifier: GPL-2.0-only
// A key's destructor runs after those of thread_local objects, and may be the first to use one.
#include <kselftest.h>

#include "posix.h"

static pthread_key_t key;
static atomic_int made, destroyed;

struct Owned {
	pid_t owner = gettid();

	Owned()
	{
		made++;
	}

	~Owned()
	{
		CHECK_EQ(owner, gettid());
		owner = 0;
		destroyed++;
	}
};

static void use_object(void *)
{
	thread_local Owned object;

	CHECK_EQ(object.owner, gettid());
}

static void *use_late(void *)
{
	return as_ptr(pthread_setspecific(key, &key));
}

static void *use_in_time(void *)
{
	use_object(nullptr);
	return nullptr;
}

// glibc never destroys an object that is made so late, and the next thread must not either.
static void *alternate(void *)
{
	alarm(case_seconds());
	CHECK_OK(pthread_key_create(&key, use_object));
	for (int round = 1; round <= 10; round++) {
		CHECK_OK(in_thread(use_late, nullptr));
		await_waiters();
		in_thread(use_in_time, nullptr);
		CHECK_EQ(made, 2 * round);
		CHECK_EQ(destroyed, round);
	}
	return nullptr;
}

int main()
{
	ksft_print_header();
	ksft_set_plan(1);
	fflush(stdout);
	ksft_test_result(!wait_child(start_process(alternate, nullptr)),
			 "an_object_made_by_a_keys_destructor_is_not_left_to_the_next_thread\n");
	ksft_finished();
}
