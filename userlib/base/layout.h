/* SPDX-License-Identifier: MIT */
/*
 * What tools and debuggers read in a program's memory, with or without its debug information. A
 * tool may be older or newer than the program, so nothing here may move. Static assertions check
 * that.
 */
#ifndef KLOOM_LAYOUT_H
#define KLOOM_LAYOUT_H

#define KLOOM__RECORD_SP 16

/* An id is a generation above a slot. A record's state is that generation above its flags. */
#define KLOOM__SLOT_BITS 24
#define KLOOM__SLOT_MASK ((1ULL << KLOOM__SLOT_BITS) - 1)

#define KLOOM__CANCELLED (1U << 1)
#define KLOOM__KILLED (1U << 2)
#define KLOOM__ENDED (1U << 11)

/* A task's waits_on is an object's address plus one of these. A select's object is its cases. */
#define KLOOM__ON_TASK 1
#define KLOOM__ON_SEND 2
#define KLOOM__ON_RECV 3
#define KLOOM__ON_MUTEX 4
#define KLOOM__ON_COND 5
#define KLOOM__ON_SELECT 6
#define KLOOM__ON_GROUP 7
#define KLOOM__ON_MASK 7

/*
 * The low bits have run out, so the locks that are made of a cond are told apart in the top bits.
 */
#define KLOOM__ON_RWLOCK (KLOOM__ON_COND | 1ULL << 60)
#define KLOOM__ON_SEM (KLOOM__ON_COND | 2ULL << 60)
#define KLOOM__ON_WAITGROUP (KLOOM__ON_COND | 3ULL << 60)
#define KLOOM__ON_KIND_MASK (KLOOM__ON_MASK | 3ULL << 60)

/* A mutex's first word is its owner's id, with this bit if an unlock must look for waiters. */
#define KLOOM__MUTEX_CONTENDED (1ULL << 63)

#ifndef __ASSEMBLER__
#include <stdint.h>

/* How a struct kloom__task begins. */
struct kloom__record {
	uint64_t state;
	uint64_t id;
	uint64_t sp;
	uint64_t waits_on;
	char name[32];
	uint64_t stack_top;
	uint64_t stack_size;
};

#define KLOOM__LISTED_READERS 4

/* How a read-write lock begins. */
struct kloom__rwlock_holders {
	uint64_t waiters[8];
	uint64_t writer; /* an id, or 0 */
	uint64_t readers; /* how many */
	uint64_t listed[KLOOM__LISTED_READERS]; /* the ids of some of the readers, or 0 */
};

/* Where the records are, for a debugger that cannot ask the module. */
struct kloom__directory {
	const void *blocks; /* an array of pointers that ends at the first NULL */
	uint64_t nr_blocks;
	uint64_t records_per_block;
	uint64_t record_size;
};

/* A debugger steps a thread, so a task that it steps must keep its thread when it waits. */
struct kloom__stepping {
	/* The debugger writes an address in that task's stack to this word, or 0. */
	_Atomic uint64_t *followed;
	/* The debugger writes 0 to this word, after which each switch looks at *followed. */
	_Atomic uint64_t *armed;
};
#endif

#endif /* KLOOM_LAYOUT_H */
