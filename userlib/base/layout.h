/* SPDX-License-Identifier: MIT */
/*
 * What tools and debuggers read in a program's memory, with or without its debug information. They
 * may be older or newer than the program, so none of this can change. layout.c holds it in place.
 */
#ifndef KLOOM_LAYOUT_H
#define KLOOM_LAYOUT_H

#define KLOOM__RECORD_SP 16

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

/* Where the records are, for a debugger that cannot ask the module. */
struct kloom__directory {
	const void *blocks; /* an array of pointers that ends at the first NULL */
	uint64_t nr_blocks;
	uint64_t records_per_block;
	uint64_t record_size;
};
#endif

#endif /* KLOOM_LAYOUT_H */
