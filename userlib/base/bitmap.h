/* SPDX-License-Identifier: MIT */
/* Sets of small numbers. A range runs from @from up to, and not including, @to. */
#ifndef KLOOM_BITMAP_H
#define KLOOM_BITMAP_H

#include <stdbool.h>
#include <stdint.h>

#define KLOOM__BITMAP_WORDS(bits) (((bits) + 63) / 64)

static inline bool kloom__bit(const uint64_t *map, uint32_t index)
{
	return map[index / 64] >> index % 64 & 1;
}

static inline void kloom__bits_put(uint64_t *map, uint32_t from, uint32_t to, bool value)
{
	for (; from < to; from++) {
		uint64_t bit = 1ULL << from % 64;

		map[from / 64] = value ? map[from / 64] | bit : map[from / 64] & ~bit;
	}
}

/* The first index in the range whose bit equals @value, or @to if there is none. */
static inline uint32_t kloom__bits_find(const uint64_t *map, uint32_t from, uint32_t to, bool value)
{
	for (; from < to; from = (from | 63) + 1) {
		uint64_t found = (value ? map[from / 64] : ~map[from / 64]) >> from % 64;

		if (found) {
			from += __builtin_ctzll(found);
			break;
		}
	}
	return from < to ? from : to;
}

#endif /* KLOOM_BITMAP_H */
