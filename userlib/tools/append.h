/* SPDX-License-Identifier: MIT */
/*
 * Formatting for the rows of kloom ps, which may number a million. Their pieces are so short that a
 * call into libc would cost more than the work. Each function writes to a buffer that must have
 * room, adds no null byte, and gives the end of what it wrote.
 */
#ifndef KLOOM_TOOLS_APPEND_H
#define KLOOM_TOOLS_APPEND_H

#include <stdbool.h>
#include <stdint.h>

static inline bool is_plain(char character)
{
	return character >= ' ' && character <= '~';
}

static inline char *append(char *out, const char *text)
{
	while (*text)
		*out++ = *text++;
	return out;
}

static inline char *append_digits(char *out, uint64_t number, unsigned int base)
{
	char *end = out + 1;

	for (uint64_t rest = number; rest >= base; rest /= base)
		end++;
	for (char *next = end; next > out; number /= base)
		*--next = "0123456789abcdef"[number % base];
	return end;
}

static inline char *append_decimal(char *out, uint64_t number)
{
	return append_digits(out, number, 10);
}

static inline char *append_hex(char *out, uint64_t number)
{
	return append_digits(append(out, "0x"), number, 16);
}

char *append_duration(char *out, uint64_t nanoseconds);

/* How many columns of a terminal a printable name takes. */
int width_of(const char *name);

#endif /* KLOOM_TOOLS_APPEND_H */
