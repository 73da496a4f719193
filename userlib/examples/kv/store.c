// SPDX-License-Identifier: MIT
/*
 * The keys. Tasks are cheap, so each key that expires has a task that sleeps until then. A change
 * is logged under the store's lock, so the log has the changes in the store's order.
 */
#include <err.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "commands.h"
#include "log.h"

#define SECONDS_MAX (100LL * 366 * 24 * 3600)

struct pair {
	sds key, value;
	int64_t expiry; /* 0 unless it expires */
	kloom_task_t reaper; /* 0 unless it expires, and 0 while the log is replayed */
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
	pair->expiry = 0;
}

static void drop(struct pair *pair)
{
	persist(pair);
	tdelete(pair, &pairs, compare);
	sdsfree(pair->key);
	sdsfree(pair->value);
	free(pair);
}

static struct pair *look_up(sds key)
{
	struct pair **found = tfind(&(struct pair){ .key = key }, &pairs, compare);

	return found ? *found : NULL;
}

/*
 * Drops the key if it has expired. That is logged too, so that a replay need not know when each
 * record was made.
 */
static struct pair *find(sds key)
{
	struct pair *pair = look_up(key);

	if (pair && pair->reaper && pair->expiry <= kloom_now()) {
		log_append("DEL", &key, 1);
		drop(pair);
		return NULL;
	}
	return pair;
}

/*
 * Any reply may reveal a change, even another client's. So the reply waits until all earlier
 * changes are on disk.
 */
static void unlock_for(struct client *client)
{
	client->log_needed = log_size();
	kloom_mutex_unlock(&lock);
}

static int64_t wall_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000 + now.tv_nsec / KLOOM_MILLISECOND;
}

/* Takes @value over. */
static struct pair *put(sds key, sds value)
{
	struct pair *pair = look_up(key);

	if (!pair) {
		pair = must_have(calloc(1, sizeof(*pair)));
		pair->key = must_have(sdsdup(key));
		must_have(tsearch(pair, &pairs, compare));
	}
	sdsfree(pair->value);
	pair->value = must_have(value);
	return pair;
}

/* Accepts only a number that prints as the same text, so not "+1", " 1" or "01". */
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
	log_append("SET", args, 2);
	unlock_for(client);
	reply(client, "+OK\r\n");
}

void store_get(struct client *client, sds *args, int count)
{
	const struct pair *pair;

	(void)count;
	kloom_mutex_enter(&lock);
	pair = find(args[0]);
	client->output = append_bulk(client->output, pair ? pair->value : NULL);
	unlock_for(client);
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
	if (deleted)
		log_append("DEL", args, count);
	unlock_for(client);
	reply(client, ":%d\r\n", deleted);
}

static void increment(struct client *client, sds key)
{
	const struct pair *pair = find(key);
	long long number = 0;

	if (pair && !parse_integer(client, pair->value, &number))
		return;
	if (number == LLONG_MAX) {
		reply(client, "-ERR increment or decrement would overflow\r\n");
		return;
	}
	reply(client, ":%s\r\n", put(key, sdsfromlonglong(number + 1))->value);
	log_append("INCR", &key, 1);
}

void store_incr(struct client *client, sds *args, int count)
{
	(void)count;
	kloom_mutex_enter(&lock);
	increment(client, args[0]);
	unlock_for(client);
}

/* The task has its own copy of the key and the time, since the pair may be freed first. */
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

static int expire_at(struct pair *pair, int64_t expiry)
{
	struct pair *copy = must_have(malloc(sizeof(*copy)));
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

/* The log has the time by the wall clock, since kloom_now() starts again at each boot. */
static int expire(struct pair *pair, long long seconds)
{
	sds args[] = { pair->key,
		       must_have(sdsfromlonglong(wall_milliseconds() + seconds * 1000)) };
	int error = expire_at(pair, kloom_now() + seconds * KLOOM_SECOND);

	if (!error)
		log_append("PEXPIREAT", args, 2);
	sdsfree(args[1]);
	return error;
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
	error = pair ? expire(pair, MAX(seconds, 0)) : 0;
	unlock_for(client);
	if (error)
		reply(client, "-ERR %s\r\n", strerror(-error));
	else
		reply(client, ":%d\r\n", pair != NULL);
}

static int64_t from_wall_clock(long long milliseconds)
{
	int64_t now = wall_milliseconds();

	return kloom_now() +
	       MIN(MAX(milliseconds, now) - now, SECONDS_MAX * 1000) * KLOOM_MILLISECOND;
}

/* No key expires during the replay, since a later record may give it more time. */
static bool replay(const char *name, sds *args, int count)
{
	struct pair *pair = look_up(args[0]);

	if (!strcmp(name, "SET") && count == 2) {
		persist(put(args[0], sdsdup(args[1])));
	} else if (!strcmp(name, "INCR") && count == 1) {
		long long number = pair ? strtoll(pair->value, NULL, 10) : 0;

		if (number == LLONG_MAX)
			return false;
		put(args[0], sdsfromlonglong(number + 1));
	} else if (!strcmp(name, "PEXPIREAT") && count == 2 && pair) {
		pair->expiry = from_wall_clock(strtoll(args[1], NULL, 10));
	} else if (!strcmp(name, "DEL")) {
		for (int i = 0; i < count; i++)
			if ((pair = look_up(args[i])))
				drop(pair);
	} else {
		return false;
	}
	return true;
}

static void start_reaper(const void *node, VISIT visit, int depth)
{
	struct pair *pair = *(struct pair *const *)node;
	int error;

	(void)depth;
	if (!pair->expiry || (visit != postorder && visit != leaf))
		return;
	error = expire_at(pair, pair->expiry);
	if (error)
		errx(1, "cannot restore the keys that expire: %s", kloom_strerror(error));
}

void store_restore(const char *path)
{
	kloom_mutex_enter(&lock);
	log_open(path, replay);
	twalk(pairs, start_reaper);
	kloom_mutex_unlock(&lock);
}
