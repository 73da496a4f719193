// SPDX-License-Identifier: MIT
/*
 * Names to addresses. Nothing can interrupt getaddrinfo(), so it runs on a thread that the caller
 * can walk away from. A task would not do: it would stall a cooperative executor, and hold up the
 * return of kloom_run().
 */
#include <ctype.h>
#include <limits.h>
#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "io.h"
#include "resolve.h"
#include "userlib/base/alloc.h"

#define LOOKUP_THREADS 256

/* The caller holds one reference and the thread another. A killed caller never drops its own. */
struct lookup {
	atomic_uint references;
	struct kloom_chan *ended; /* closed once the next two are set */
	int error;
	struct addrinfo *found;
	struct addrinfo hints;
	char host[NI_MAXHOST], service[NI_MAXSERV];
};

static struct kloom_sem lookup_threads = { .permits = LOOKUP_THREADS };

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

/* getaddrinfo() would take "-1", and 65616 for 80. */
static bool is_service(const char *text)
{
	size_t length = strlen(text);

	if (!isalnum((unsigned char)text[0]) || length >= NI_MAXSERV)
		return false;
	return strspn(text, "0123456789") < length || (length <= 5 && atoi(text) <= 65535);
}

static int split_name(const char *name, struct lookup *lookup)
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

static int call_resolver(struct lookup *lookup, int flags)
{
	struct addrinfo hints = lookup->hints;

	hints.ai_flags |= flags;
	switch (getaddrinfo(lookup->host[0] ? lookup->host : NULL, lookup->service, &hints,
			    &lookup->found)) {
	case 0:
		return 0;
	case EAI_AGAIN:
		return -EAGAIN;
	case EAI_MEMORY:
		return -ENOMEM;
	case EAI_SYSTEM:
		return errno && errno != EINTR ? -errno : -EIO;
	case EAI_FAIL:
		return -EIO;
	default:
		return -ENXIO;
	}
}

static void put_lookup(struct lookup *lookup)
{
	if (!kloom__drop_reference(&lookup->references))
		return;
	if (lookup->found)
		freeaddrinfo(lookup->found);
	kloom_chan_free(lookup->ended);
	free(lookup);
}

/* Tasks that happen to look names up are not ordered by that. */
static void release_thread(void)
{
	kloom__unseen_begin();
	kloom_sem_release(&lookup_threads);
	kloom__unseen_end();
}

static void *lookup_thread(void *arg)
{
	struct lookup *lookup = arg;

	pthread_setname_np(pthread_self(), "kloom-resolve");
	lookup->error = call_resolver(lookup, 0);
	release_thread();
	kloom_chan_close(lookup->ended);
	put_lookup(lookup);
	return NULL;
}

static int start_thread(struct lookup *lookup)
{
	pthread_attr_t attr;
	pthread_t thread;
	sigset_t all;
	int error;

	sigfillset(&all);
	pthread_attr_init(&attr);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	error = pthread_attr_setsigmask_np(&attr, &all);
	if (!error)
		error = pthread_create(&thread, &attr, lookup_thread, lookup);
	pthread_attr_destroy(&attr);
	return -error;
}

static int look_up_on_thread(struct lookup *lookup, int64_t deadline)
{
	int error = kloom_chan_new(&lookup->ended, 0, 0);

	if (!error)
		error = kloom_sem_acquire(&lookup_threads, deadline);
	if (error)
		return error;
	lookup->references++;
	error = start_thread(lookup);
	if (error) {
		lookup->references--;
		release_thread();
		return error;
	}
	error = kloom_chan_recv(lookup->ended, NULL, deadline);
	return error == -EPIPE ? lookup->error : error;
}

static const struct addrinfo *next_of(const struct addrinfo *entry, int family, bool same)
{
	while (entry && (entry->ai_family == family) != same)
		entry = entry->ai_next;
	return entry;
}

/* The families take turns, so that a dead one costs a dial only one delay. */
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

static int look_up(struct lookup *lookup, const char *name, int64_t deadline)
{
	int error = split_name(name, lookup);

	if (error)
		return error;
	error = call_resolver(lookup, AI_NUMERICHOST | AI_NUMERICSERV);
	return error == -ENXIO ? look_up_on_thread(lookup, deadline) : error;
}

int kloom__resolve(const char *name, const struct kloom_net_config *config, bool to_listen,
		   struct kloom_address *addresses, size_t capacity, int64_t deadline)
{
	int result =
		name && addresses && capacity ? kloom__task_may_wait(kloom__current()) : -EINVAL;
	int saved_errno = errno;
	struct lookup *lookup;

	if (result)
		return result;
	if (name[0] == '@' || strchr(name, '/'))
		return unix_address(name, addresses);
	lookup = kloom__alloc(sizeof(*lookup));
	if (!lookup)
		return -ENOMEM;
	*lookup = (struct lookup){
		.references = 1,
		.hints.ai_flags = to_listen ? AI_PASSIVE : 0,
		.hints.ai_family = config->family,
		.hints.ai_socktype = config->type & ~KLOOM__SOCKET_FLAGS,
	};
	result = look_up(lookup, name, deadline);
	if (!result)
		result = interleave(lookup->found, addresses, capacity);
	put_lookup(lookup);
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
