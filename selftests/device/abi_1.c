// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests as a program of the first release makes them. This file takes no number and no struct
 * from the header, and never changes. Each argument ends where memory does, so the module may not
 * touch a byte beyond it. host/growth.sh runs it on a module whose structs have all grown.
 */
#include "lib/raw.h"

#define VERSION_1 0x8020bd00
#define STATS_1 0xc050bd01
#define TASKS_1 0xc020bd02
#define SETUP_1 0x4018bd10
#define MANAGE_1 0x4018bd11
#define RUN_1 0xbd13
#define SPAWN_1 0x4028bd15
#define WAIT_1 0x4018bd21
#define RECEIVE_1 0x4020bd22
#define SEND_1 0x4020bd23
#define EXCHANGE_1 0xc030bd24
#define TASK_SIZE_1 104

#define FIRST_ID (1 << 24)
#define PAIR(low, high) ((uint64_t)(high) << 32 | (uint32_t)(low))
#define WORDS(...) ((const uint64_t[10]){ __VA_ARGS__ })

/* The argument of the last request. */
static uint64_t *sent;

static long send_words(int device, unsigned int request, const uint64_t *words)
{
	sent = memcpy(edge_of_memory() - _IOC_SIZE(request), words, _IOC_SIZE(request));
	return raw(device, request, sent);
}

static int become_task(void)
{
	int device = raw_open();

	CHECK_OK(send_words(device, SETUP_1, WORDS(PAIR(1, 1), PAIR(8, 1), MSEC)));
	CHECK_OK(send_words(device, SPAWN_1, WORDS(FIRST_ID, 0x5000, 0xc00c1e)));
	CHECK_OK(raw(device, RUN_1, 0));
	CHECK_EQ(raw_switched_to, 0x5000);
	return device;
}

TEST(version_fills_its_first_size)
{
	CHECK_OK(send_words(raw_open(), VERSION_1, WORDS(0)));
	CHECK_EQ((uint32_t)sent[0], 1);
	CHECK_GE(sent[3] >> 32, 65536);
}

TEST(waits_take_their_first_sizes)
{
	int device = become_task();

	CHECK_EQ(send_words(device, WAIT_1, WORDS(soon(), 0, PAIR(0, 1))), -ETIME);
	CHECK_OK(send_words(device, MANAGE_1, WORDS(0, 0, PAIR(1, 0))));
}

TEST(transfers_take_their_first_sizes)
{
	int device = become_task(), fds[2];
	char bytes[] = "ab--";
	uintptr_t at = (uintptr_t)bytes;

	unix_pair(fds);
	CHECK_EQ(send_words(device, SEND_1, WORDS(0, at, PAIR(1, fds[0]))), 1);
	CHECK_EQ(send_words(device, EXCHANGE_1, WORDS(at + 1, 1, 0, at + 2, PAIR(1, fds[1]))), 1);
	CHECK_EQ(sent[1], PAIR(1, 1));
	CHECK_EQ(send_words(device, RECEIVE_1, WORDS(0, at + 3, PAIR(1, fds[0]))), 1);
	CHECK_STREQ(bytes, "abab");
}

TEST(looking_in_fills_the_first_sizes)
{
	uint64_t *entries = (uint64_t *)(edge_of_memory() - 2 * TASK_SIZE_1);
	int device = become_task();

	CHECK_OK(send_words(device, SPAWN_1, WORDS(FIRST_ID + 1, 0x6000, 0xcafe)));
	CHECK_OK(send_words(device, STATS_1, WORDS(UINT32_MAX)));
	CHECK_EQ(sent[2], 2);
	CHECK_EQ(send_words(device, TASKS_1, WORDS((uintptr_t)entries, PAIR(TASK_SIZE_1, 2))), 2);
	CHECK_EQ(sent[2], PAIR(2, getpid()));
	CHECK_EQ(entries[1], 0xc00c1e);
	CHECK_EQ(entries[TASK_SIZE_1 / 8 + 1], 0xcafe);
}

TEST_HARNESS_MAIN
