// SPDX-License-Identifier: MIT
/* The keys. Tasks are cheap, so each key that expires has one that sleeps until then. */
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"

#define SECONDS_MAX (100LL * 366 * 24 * 3600)

struct pair {
	sds key, value;
	int64_t expiry;
	kloom_task_t reaper; /* 0 unless it expires */
};

static struct kloom_mutex lock;
static void *pairs;

static int compare(const void *a, const void *b)
{
	return sdscmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

static void persist(struct pair *pair)
{
	if (pair->reaper) {
		kloom_cancel(pair->reaper);
		kloom_detach(pair->reaper);
	}
	pair->reaper = 0;
}

static void drop(struct pair *pair)
{
	persist(pair);
	tdelete(pair, &pairs, compare);
	sdsfree(pair->key);
	sdsfree(pair->value);
	free(pair);
}

static struct pair *find(sds key)
{
	struct pair **found = tfind(&(struct pair){ .key = key }, &pairs, compare);

	if (found && (*found)->reaper && (*found)->expiry <= kloom_now()) {
		drop(*found);
		return NULL;
	}
	return found ? *found : NULL;
}

/* Takes @value over. */
static struct pair *put(sds key, sds value)
{
	struct pair *pair = find(key);

	if (!pair) {
		pair = must_have(calloc(1, sizeof(*pair)));
		pair->key = must_have(sdsdup(key));
		must_have(tsearch(pair, &pairs, compare));
	}
	sdsfree(pair->value);
	pair->value = must_have(value);
	return pair;
}

/* Only a number that prints the same again, so not "+1", " 1" or "01". */
static bool parse_integer(struct client *client, sds text, long long *number)
{
	char again[32];
	size_t size;

	*number = strtoll(text, NULL, 10);
	size = snprintf(again, sizeof(again), "%lld", *number);
	if (size == sdslen(text) && !memcmp(again, text, size))
		return true;
	reply(client, "-ERR value is not an integer or out of range\r\n");
	return false;
}

void store_set(struct client *client, sds *args, int count)
{
	(void)count;
	kloom_mutex_enter(&lock);
	persist(put(args[0], sdsdup(args[1])));
	kloom_mutex_unlock(&lock);
	reply(client, "+OK\r\n");
}

void store_get(struct client *client, sds *args, int count)
{
	const struct pair *pair;

	(void)count;
	kloom_mutex_enter(&lock);
	pair = find(args[0]);
	client->output = append_bulk(client->output, pair ? pair->value : NULL);
	kloom_mutex_unlock(&lock);
}

void store_del(struct client *client, sds *args, int count)
{
	int deleted = 0;

	kloom_mutex_enter(&lock);
	for (int i = 0; i < count; i++) {
		struct pair *pair = find(args[i]);

		if (pair) {
			drop(pair);
			deleted++;
		}
	}
	kloom_mutex_unlock(&lock);
	reply(client, ":%d\r\n", deleted);
}

static void increment(struct client *client, sds key)
{
	const struct pair *pair = find(key);
	long long number = 0;

	if (pair && !parse_integer(client, pair->value, &number))
		return;
	if (number == LLONG_MAX)
		reply(client, "-ERR increment or decrement would overflow\r\n");
	else
		reply(client, ":%s\r\n", put(key, sdsfromlonglong(number + 1))->value);
}

void store_incr(struct client *client, sds *args, int count)
{
	(void)count;
	kloom_mutex_enter(&lock);
	increment(client, args[0]);
	kloom_mutex_unlock(&lock);
}

/* Has a copy of the key and the time, since the pair may go first. */
static void *reap(void *arg)
{
	struct pair *copy = arg;

	if (!kloom_sleep_until(copy->expiry)) {
		kloom_mutex_enter(&lock);
		find(copy->key);
		kloom_mutex_unlock(&lock);
	}
	sdsfree(copy->key);
	free(copy);
	return NULL;
}

static int expire(struct pair *pair, long long seconds)
{
	struct pair *copy = must_have(malloc(sizeof(*copy)));
	int64_t expiry = kloom_now() + (seconds > 0 ? seconds * KLOOM_SECOND : 0);
	kloom_task_t reaper;
	int error;

	*copy = (struct pair){ .key = must_have(sdsdup(pair->key)), .expiry = expiry };
	error = kloom_spawn(&reaper, NULL, reap, copy);
	if (error) {
		sdsfree(copy->key);
		free(copy);
		return error;
	}
	persist(pair);
	pair->expiry = expiry;
	pair->reaper = reaper;
	return 0;
}

void store_expire(struct client *client, sds *args, int count)
{
	struct pair *pair;
	long long seconds;
	int error;

	(void)count;
	if (!parse_integer(client, args[1], &seconds))
		return;
	if (seconds > SECONDS_MAX) {
		reply(client, "-ERR invalid expire time in 'expire' command\r\n");
		return;
	}
	kloom_mutex_enter(&lock);
	pair = find(args[0]);
	error = pair ? expire(pair, seconds) : 0;
	kloom_mutex_unlock(&lock);
	if (error)
		reply(client, "-ERR %s\r\n", strerror(-error));
	else
		reply(client, ":%d\r\n", pair != NULL);
}
