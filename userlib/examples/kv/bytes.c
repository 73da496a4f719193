// SPDX-License-Identifier: MIT
#include <err.h>

#include "bytes.h"

void *must_have(void *memory)
{
	if (!memory)
		errx(1, "out of memory");
	return memory;
}

sds append_bulk(sds output, sds bytes)
{
	if (!bytes)
		return must_have(sdscat(output, "$-1\r\n"));
	output = must_have(sdscatprintf(output, "$%zu\r\n", sdslen(bytes)));
	return must_have(sdscat(must_have(sdscatsds(output, bytes)), "\r\n"));
}
