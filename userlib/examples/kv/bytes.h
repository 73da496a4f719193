/* SPDX-License-Identifier: MIT */
/* Strings, for replies and for the log. */
#ifndef KV_BYTES_H
#define KV_BYTES_H

#include <hiredis/hiredis.h>

/* Appends a bulk string, or nil for NULL. */
sds append_bulk(sds output, sds bytes);

/* Like Redis, kv gives up when memory runs out. */
void *must_have(void *memory);

#endif
