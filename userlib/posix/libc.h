/* SPDX-License-Identifier: MIT */
/* Standing in for one of libc's functions, and calling the real one. */
#ifndef KLOOM_POSIX_LIBC_H
#define KLOOM_POSIX_LIBC_H

#define EXPORTED __attribute__((visibility("default")))

struct libc_function {
	const char *name;
	void *address;
};

void *find_in_libc(struct libc_function *function);

/*
 * libc's own function of this name. All are looked up when this library is loaded, since dlsym()
 * takes a lock that a caller may be unable to wait for.
 */
#define LIBC(function)                                                                    \
	({                                                                                \
		static struct libc_function entry_                                        \
			__attribute__((section("libc_functions"))) = { #function, NULL }; \
		(__typeof__(&function))(entry_.address ?: find_in_libc(&entry_));         \
	})

#endif /* KLOOM_POSIX_LIBC_H */
