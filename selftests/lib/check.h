/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Checks that work in any task, thread or child process, in C and C++. The harness's ASSERT_* jump
 * back to the stack that the case started on, so they work only on that stack. A failed check says
 * why and ends the process, so no other task is left to hang.
 */
#ifndef SELFTESTS_CHECK_H
#define SELFTESTS_CHECK_H

#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((noreturn, format(printf, 3, 4))) static inline void check_failed(const char *file,
										int line,
										const char *format,
										...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	/* This avoids stdio's stderr, whose lock a stuck task may hold. */
	dprintf(STDERR_FILENO, "# %s:%d: %s\n", file, line, message);
	_exit(1);
}

#define FAIL(...) check_failed(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("expected %s", #condition))

/* Both sides are integers or pointers, and are evaluated once. */
#define CHECK_THAT(left, op, right, text)                                          \
	do {                                                                       \
		intmax_t left_ = (intmax_t)(left);                                 \
		intmax_t right_ = (intmax_t)(right);                               \
                                                                                   \
		if (!(left_ op right_))                                            \
			FAIL("expected %s, not %jd and %jd", text, left_, right_); \
	} while (0)

#define CHECK_EQ(left, right) CHECK_THAT(left, ==, right, #left " == " #right)
#define CHECK_NE(left, right) CHECK_THAT(left, !=, right, #left " != " #right)
#define CHECK_LT(left, right) CHECK_THAT(left, <, right, #left " < " #right)
#define CHECK_LE(left, right) CHECK_THAT(left, <=, right, #left " <= " #right)
#define CHECK_GT(left, right) CHECK_THAT(left, >, right, #left " > " #right)
#define CHECK_GE(left, right) CHECK_THAT(left, >=, right, #left " >= " #right)

/* For the calls that give 0 or an error: kloom's and pthread's. */
#define CHECK_OK(call) CHECK_THAT(call, ==, 0, #call " == 0")

static inline void check_strings(const char *file, int line, const char *seen, const char *wanted)
{
	if (strcmp(seen, wanted) != 0)
		check_failed(file, line, "expected \"%s\", not \"%s\"", wanted, seen);
}

#define CHECK_STREQ(seen, wanted) check_strings(__FILE__, __LINE__, seen, wanted)

/* For the calls that give -1 and set errno. Has the call's value. */
#define CHECK_SYS(call)                                         \
	({                                                      \
		__typeof__(call) result_ = (call);              \
                                                                \
		if ((intptr_t)result_ == -1)                    \
			FAIL("%s: %s", #call, strerror(errno)); \
		result_;                                        \
	})

#endif
