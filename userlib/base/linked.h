/* SPDX-License-Identifier: MIT */
/* The library is built once, and finds a sanitizer only if the program was linked with one. */
#ifndef KLOOM_LINKED_H
#define KLOOM_LINKED_H

#include <stdbool.h>

/* A function declared with this has the address NULL in a program that lacks it. */
#define IF_LINKED __attribute__((weak, visibility("default")))

IF_LINKED void __sanitizer_set_report_path(const char *path);

/* Whether the program has any sanitizer at all. */
static inline bool kloom__sanitizer_is_linked(void)
{
	return __sanitizer_set_report_path;
}

#endif /* KLOOM_LINKED_H */
