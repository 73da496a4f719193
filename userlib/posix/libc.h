/* SPDX-License-Identifier: MIT */
/* Standing in for libc's functions, and calling the real ones. */
#ifndef KLOOM_POSIX_LIBC_H
#define KLOOM_POSIX_LIBC_H

#include "kloom.h"

#define INTERCEPT KLOOM_API

struct libc_function {
	const char *name;
	void *address;
};

void *find_in_libc(struct libc_function *function);

extern bool libc_is_found __attribute__((visibility("hidden")));

/* All are looked up as the layer is loaded, since a signal handler could not do it. */
#define LIBC(function)                                                                    \
	({                                                                                \
		static struct libc_function entry_                                        \
			__attribute__((section("libc_functions"))) = { #function, NULL }; \
		(__typeof__(&function))(entry_.address ?: find_in_libc(&entry_));         \
	})

/* From a negative errno to libc's way, and back. */
static inline long with_errno(long result)
{
	if (__builtin_expect(result >= 0, 1))
		return result;
	errno = (int)-result;
	return -1;
}

#define without_errno(call)                 \
	({                                  \
		int *errno_ = &errno;       \
		int saved_ = *errno_;       \
		long result_ = (call);      \
                                            \
		if (result_ < 0)            \
			result_ = -*errno_; \
		*errno_ = saved_;           \
		result_;                    \
	})

/* Ends a program that was built with _FORTIFY_SOURCE and overran a buffer. */
_Noreturn void __chk_fail(void);

#endif /* KLOOM_POSIX_LIBC_H */
