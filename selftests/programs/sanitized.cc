// SPDX-License-Identifier: GPL-2.0-only
// Usage: sanitized sound | exit | overflow | leak
// Built with AddressSanitizer. The first two are correct programs.
#include <cstring>
#include <pthread.h>
#include <string>
#include <unistd.h>

#include "kloom.h"
#include "lib/check.h"

static volatile bool for_ever = true;
static volatile size_t one_too_far = 32;

static void escape(const void *pointer)
{
	__asm__ volatile("" : : "r"(pointer) : "memory");
}

static kloom_task_t start(kloom_fn fn, void *arg = nullptr)
{
	struct kloom_attr attr = {};
	kloom_task_t task;

	attr.flags = KLOOM_EAGER;
	CHECK_OK(kloom_spawn(&task, &attr, fn, arg));
	return task;
}

// Puts guarded arrays all over the top of the stack, and calls fn below them.
__attribute__((noinline)) static void descend(int depth, void (*fn)())
{
	char array[40];

	escape(array);
	if (depth)
		descend(depth - 1, fn);
	else
		fn();
	escape(array);
}

// It has no guards of its own to paint over what another task left.
__attribute__((noinline, no_sanitize_address)) static void use_the_stack()
{
	char array[8192];

	memset(array, 0, one_too_far * 256);
	escape(array);
}

static void *throw_across_switches(void *)
{
	for (int i = 0; i < 20; i++) {
		try {
			descend(10, [] {
				kloom_yield();
				throw std::string("a text that is too long to be kept in line");
			});
		} catch (const std::string &) {
			(void)kloom_sleep(1000);
		}
		use_the_stack();
	}
	return nullptr;
}

static void *end_below_arrays(void *fn)
{
	descend(10, reinterpret_cast<void (*)()>(fn));
	return nullptr;
}

static void *reuse_a_stack(void *)
{
	use_the_stack();
	return nullptr;
}

static void *sound(void *)
{
	void (*const endings[])() = {
		[] { (void)kloom_sleep_until(KLOOM_NEVER); },
		[] {
			struct kloom_stats stats = {};

			// Only the device can kill a loop that calls nothing.
			CHECK_OK(kloom_stats(&stats));
			while (for_ever)
				if (stats.backend == KLOOM_BACKEND_THREADS)
					kloom_yield();
		},
		[] { pthread_exit(nullptr); },
	};

	for (auto ending : endings) {
		kloom_task_t task = start(end_below_arrays, reinterpret_cast<void *>(ending));

		kloom_kill(task);
		CHECK_EQ(kloom_join(task, nullptr, KLOOM_NEVER), -EOWNERDEAD);
		for (int i = 0; i < 4; i++)
			CHECK_OK(kloom_join(start(reuse_a_stack), nullptr, KLOOM_NEVER));
	}
	for (int i = 0; i < 8; i++)
		start(throw_across_switches);
	usleep(1000);
	return nullptr;
}

static void *hold_memory(void *)
{
	void *held[] = { malloc(100) };

	escape(held);
	(void)kloom_sleep_until(KLOOM_NEVER);
	free(held[0]);
	return nullptr;
}

static void *exit_among_tasks(void *)
{
	for (int i = 0; i < 10; i++)
		start(hold_memory);
	exit(0);
}

static void *overflow_an_array(void *)
{
	char victim[32];

	(void)kloom_sleep(1000);
	// cppcheck-suppress arrayIndexOutOfBounds
	victim[one_too_far] = 1;
	escape(victim);
	return nullptr;
}

static void *leak(void *)
{
	for (int i = 0; i < 10; i++)
		escape(malloc(100));
	return nullptr;
}

int main(int, char **argv)
{
	std::string mode = argv[1];
	struct kloom_config config = {};

	config.executors = 2;
	CHECK_OK(kloom_run(&config,
			   mode == "sound" ? sound :
			   mode == "exit"  ? exit_among_tasks :
			   mode == "leak"  ? leak :
					     overflow_an_array,
			   nullptr, nullptr));
	return 0;
}
