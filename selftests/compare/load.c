// SPDX-License-Identifier: GPL-2.0-only
/* Makes the load of a seed, and describes it. */
#include <stdint.h>
#include <stdio.h>

#include "load.h"

#define ONE_OF(...) \
	((const long[]){ __VA_ARGS__ }[below(sizeof((long[]){ __VA_ARGS__ }) / sizeof(long))])

static uint64_t state;

/* This is SplitMix64, so that a seed means the same with any libc. */
static unsigned int below(unsigned int limit)
{
	uint64_t z = state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) % limit;
}

/*
 * The kernel's instructions cost the emulator far more than no-ops do. So most kinds compute
 * between their system calls, and small counts are likelier than large ones.
 */
static struct group make_group(enum kind kind)
{
	struct group group = { .kind = kind };

	group.count = 1 + below(ONE_OF(2, 4, 8, 16, MAX_WORKERS));
	switch (kind) {
	case COMPUTE:
		group.work = 20 * US;
		break;
	case NAP:
		group.work = ONE_OF(5, 20, 50, 200, 700, 2000) * US;
		group.rest = ONE_OF(1, 2, 5, 10) * MS;
		break;
	case POLL:
		group.work = ONE_OF(1, 5, 20) * US;
		group.rest = ONE_OF(10, 20, 50, 100, 200, 500) * US;
		break;
	case YIELD:
		group.work = ONE_OF(10, 50, 200, 500) * US;
		break;
	case MUTEX:
		group.work = ONE_OF(5, 20, 100, 300) * US;
		group.rest = ONE_OF(0, 20, 100, 500) * US;
		break;
	case PIPELINE:
		group.count += group.count == 1;
		group.work = ONE_OF(20, 50, 200, 500) * US;
		group.size = ONE_OF(1, 4, 16, 64);
		break;
	case PING_PONG:
		group.count += group.count % 2;
		group.work = ONE_OF(20, 50, 200, 500) * US;
		group.size = ONE_OF(1, 64, 1024);
		group.tcp = !below(3);
		break;
	case PREAD:
		group.work = ONE_OF(0, 10, 50, 200) * US;
		group.size = ONE_OF(512, 4096, 65536);
		break;
	case SPAWN:
		group.count = (group.count + 3) / 4;
		group.work = ONE_OF(20, 100, 500) * US;
		group.rest = ONE_OF(2, 10, 20) * MS;
		group.size = ONE_OF(2, 4, 8, 32);
		break;
	default:
		break;
	}
	return group;
}

struct load load_of(unsigned long seed)
{
	/* Any eight seeds in a row have each number of CPUs with each way to make tasks. */
	struct load load = { .cpus = seed % 4 ? 1 : 4, .spawned = (seed + seed / 4) % 2 };
	unsigned int taken = 1U << TICKER;
	int count;

	state = seed;
	count = 3 + below(MAX_GROUPS - 2);
	load.groups[load.count++] =
		(struct group){ .kind = TICKER, .count = 1, .work = 2 * US, .rest = MS };
	while (load.count < count) {
		enum kind kind = below(KINDS);

		if (!(taken & 1U << kind))
			load.groups[load.count++] = make_group(kind);
		taken |= 1U << kind;
	}
	return load;
}

bool is_light(const struct group *group)
{
	return group->kind == TICKER || (group->kind == NAP && group->work <= 50 * US);
}

const char *name_of(const struct group *group)
{
	static const char *const names[KINDS] = { "ticker", "compute", "nap",	   "poll",
						  "yield",  "mutex",   "pipeline", "ping-pong",
						  "pread",  "spawn" };

	return names[group->kind];
}

void print_group(const struct group *group)
{
	printf("%d %s: work %ld us", group->count, name_of(group), group->work / US);
	switch (group->kind) {
	case TICKER:
		printf(", every %ld us", group->rest / US);
		break;
	case NAP:
	case POLL:
		printf(", sleep %ld us", group->rest / US);
		break;
	case MUTEX:
		printf(" with the lock and %ld us without", group->rest / US);
		break;
	case PIPELINE:
		printf(", %d items under way", group->size);
		break;
	case PING_PONG:
		printf(", %d bytes over %s", group->size, group->tcp ? "TCP" : "Unix sockets");
		break;
	case PREAD:
		printf(", %d bytes", group->size);
		break;
	case SPAWN:
		printf(" in each of %d children, sleep %ld us", group->size, group->rest / US);
		break;
	default:
		break;
	}
}
