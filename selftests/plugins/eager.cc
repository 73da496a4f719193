// SPDX-License-Identifier: GPL-2.0-only
/* A library that starts a thread, and waits for it, while the loader still holds its lock. */
#include <pthread.h>
#include <unistd.h>

extern "C" {
pid_t eager_tid;
}

static void *note_tid(void *)
{
	usleep(1000);
	eager_tid = gettid();
	return nullptr;
}

__attribute__((constructor)) static void start_and_join()
{
	pthread_t thread;

	if (!pthread_create(&thread, nullptr, note_tid, nullptr))
		pthread_join(thread, nullptr);
}
