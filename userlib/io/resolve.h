/* SPDX-License-Identifier: MIT */
/* What listening and dialling need of the resolver. */
#ifndef KLOOM_RESOLVE_H
#define KLOOM_RESOLVE_H

#include <kloom.h>

#define KLOOM__SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

/* Checks what the caller gave, which may be NULL, and fills in the defaults. */
int kloom__net_config(struct kloom_net_config *config, const struct kloom_net_config *given);

/* kloom_resolve() with a complete config. With @to_listen, ":PORT" gives the wildcard addresses. */
int kloom__resolve(const char *name, const struct kloom_net_config *config, bool to_listen,
		   struct kloom_address *addresses, size_t capacity, int64_t deadline);

#endif
