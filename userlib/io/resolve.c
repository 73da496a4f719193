// SPDX-License-Identifier: MIT
/* Names to addresses. */
#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "io.h"
#include "lookup.h"
#include "resolve.h"

int kloom__net_config(struct kloom_net_config *config, const struct kloom_net_config *given)
{
	static const struct kloom_net_config zero;

	*config = given ? *given : zero;
	if (memcmp(config->reserved, zero.reserved, sizeof(zero.reserved)) != 0 ||
	    config->flags & ~(KLOOM_REUSE_PORT | KLOOM_NAGLE) || config->backlog < 0 ||
	    config->attempt_delay < 0 ||
	    (config->family && config->family != AF_INET && config->family != AF_INET6))
		return -EINVAL;
	switch (config->type & ~KLOOM__SOCKET_FLAGS) {
	case 0:
		config->type |= SOCK_STREAM;
		break;
	case SOCK_STREAM:
	case SOCK_DGRAM:
	case SOCK_SEQPACKET:
		break;
	default:
		return -EINVAL;
	}
	if (!config->backlog)
		config->backlog = INT_MAX;
	if (!config->attempt_delay)
		config->attempt_delay = 250 * KLOOM_MILLISECOND;
	return 0;
}

static int unix_address(const char *name, struct kloom_address *address)
{
	struct sockaddr_un local = { .sun_family = AF_UNIX };
	bool abstract = name[0] == '@';
	size_t size = strlen(name) + !abstract;

	if (size > sizeof(local.sun_path))
		return -ENAMETOOLONG;
	memcpy(local.sun_path + abstract, name + abstract, size - abstract);
	memcpy(&address->storage, &local, sizeof(local));
	address->size = offsetof(struct sockaddr_un, sun_path) + size;
	return 1;
}

/* getaddrinfo() would accept "-1", and would take 65616 for port 80. */
static bool is_service(const char *text)
{
	size_t length = strlen(text);

	if (!isalnum((unsigned char)text[0]) || length >= NI_MAXSERV)
		return false;
	return strspn(text, "0123456789") < length || (length <= 5 && atoi(text) <= 65535);
}

static int split_name(const char *name, struct kloom__lookup *lookup)
{
	const char *colon = strrchr(name, ':');
	const char *stops = ":[]";
	size_t length;

	if (!colon || !is_service(colon + 1))
		return -EINVAL;
	length = colon - name;
	if (length > 2 && name[0] == '[' && colon[-1] == ']') {
		name++;
		length -= 2;
		stops = "[]";
	}
	if (strcspn(name, stops) != length)
		return -EINVAL;
	if (length >= sizeof(lookup->host))
		return -ENAMETOOLONG;
	memcpy(lookup->host, name, length);
	lookup->host[length] = '\0';
	strcpy(lookup->service, colon + 1);
	return 0;
}

static const struct addrinfo *next_of(const struct addrinfo *entry, int family, bool same)
{
	while (entry && (entry->ai_family == family) != same)
		entry = entry->ai_next;
	return entry;
}

/*
 * The address families take turns, so that a family that does not work costs a dial only one
 * attempt_delay.
 */
static int interleave(const struct addrinfo *found, struct kloom_address *addresses,
		      size_t capacity)
{
	int family = found->ai_family;
	const struct addrinfo *next[] = { next_of(found, family, false), found };
	size_t count = 0;

	for (bool same = true; count < capacity && (next[0] || next[1]); same = !same) {
		const struct addrinfo *entry = next[same];

		if (!entry)
			continue;
		memcpy(&addresses[count].storage, entry->ai_addr, entry->ai_addrlen);
		addresses[count++].size = entry->ai_addrlen;
		next[same] = next_of(entry->ai_next, family, same);
	}
	return count;
}

int kloom__resolve(const char *name, const struct kloom_net_config *config, bool to_listen,
		   struct kloom_address *addresses, size_t capacity, int64_t deadline)
{
	int result =
		name && addresses && capacity ? kloom__task_may_wait(kloom__current()) : -EINVAL;
	int saved_errno = errno;
	struct kloom__lookup *lookup;

	if (result)
		return result;
	if (name[0] == '@' || strchr(name, '/'))
		return unix_address(name, addresses);
	lookup = kloom__lookup_new();
	if (!lookup)
		return -ENOMEM;
	lookup->hints.ai_flags = to_listen ? AI_PASSIVE : 0;
	lookup->hints.ai_family = config->family;
	lookup->hints.ai_socktype = config->type & ~KLOOM__SOCKET_FLAGS;
	result = split_name(name, lookup) ?: kloom__lookup_run(lookup, deadline);
	if (!result)
		result = interleave(lookup->found, addresses, capacity);
	kloom__lookup_put(lookup);
	errno = saved_errno;
	return result;
}

int kloom_resolve(const char *name, const struct kloom_net_config *given,
		  struct kloom_address *addresses, size_t capacity, int64_t deadline)
{
	struct kloom_net_config config;
	int error = kloom__net_config(&config, given);

	return error ? error : kloom__resolve(name, &config, false, addresses, capacity, deadline);
}
