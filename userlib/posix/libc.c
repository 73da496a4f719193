// SPDX-License-Identifier: MIT
/* Finds the functions of libc that this library stands in for. */
#include <dlfcn.h>

#include "libc.h"

extern struct libc_function __start_libc_functions[] __attribute__((visibility("hidden")));
extern struct libc_function __stop_libc_functions[] __attribute__((visibility("hidden")));

void *find_in_libc(struct libc_function *function)
{
	return function->address = dlsym(RTLD_NEXT, function->name);
}

__attribute__((constructor)) static void find_all(void)
{
	for (struct libc_function *function = __start_libc_functions;
	     function != __stop_libc_functions; function++)
		find_in_libc(function);
}
