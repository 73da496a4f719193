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

/* All are looked up as the layer is loaded, since that takes a lock which the caller may not want. */
#define LIBC(function)                                                                    \
	({                                                                                \
		static struct libc_function entry_                                        \
			__attribute__((section("libc_functions"))) = { #function, NULL }; \
		(__typeof__(&function))(entry_.address ?: find_in_libc(&entry_));         \
	})

#endif /* KLOOM_POSIX_LIBC_H */
