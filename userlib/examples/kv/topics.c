// SPDX-License-Identifier: MIT
/* PUBLISH and SUBSCRIBE. A publisher never waits: a subscriber that falls far behind is dropped. */
#include <stdlib.h>

#include "commands.h"

#define MAILBOX_SIZE 16384

struct subscription {
	struct subscription *next;
	struct client *client;
	sds topic;
};

static struct kloom_mutex lock;
static struct subscription *subscriptions;

void topic_publish(struct client *client, sds *args, int count)
{
	sds message = must_have(sdsnew("*3\r\n$7\r\nmessage\r\n"));
	int receivers = 0;

	for (int i = 0; i < count; i++)
		message = append_bulk(message, args[i]);
	kloom_mutex_lock(&lock, KLOOM_NEVER);
	for (const struct subscription *s = subscriptions; s; s = s->next) {
		sds copy;

		if (sdscmp(s->topic, args[0]))
			continue;
		copy = must_have(sdsdup(message));
		if (!kloom_chan_send(s->client->mailbox, &copy, 0)) {
			receivers++;
			continue;
		}
		sdsfree(copy);
		kloom_chan_close(s->client->mailbox);
		shutdown(s->client->fd, SHUT_RDWR);
	}
	kloom_mutex_unlock(&lock);
	sdsfree(message);
	reply(client, ":%d\r\n", receivers);
}

static void subscribe(struct client *client, sds topic)
{
	struct subscription **link = &subscriptions;

	while (*link && ((*link)->client != client || sdscmp((*link)->topic, topic)))
		link = &(*link)->next;
	if (*link)
		return;
	*link = must_have(malloc(sizeof(**link)));
	**link = (struct subscription){ .client = client, .topic = must_have(sdsdup(topic)) };
	client->topics++;
}

void topic_subscribe(struct client *client, sds *args, int count)
{
	if (!client->mailbox && kloom_chan_new(&client->mailbox, sizeof(sds), MAILBOX_SIZE))
		must_have(NULL);
	kloom_mutex_lock(&lock, KLOOM_NEVER);
	for (int i = 0; i < count; i++) {
		subscribe(client, args[i]);
		reply(client, "*3\r\n$9\r\nsubscribe\r\n");
		client->output = append_bulk(client->output, args[i]);
		reply(client, ":%d\r\n", client->topics);
	}
	kloom_mutex_unlock(&lock);
}

void topic_leave_all(struct client *client)
{
	if (!client->mailbox)
		return;
	kloom_mutex_lock(&lock, KLOOM_NEVER);
	for (struct subscription **link = &subscriptions, *s; (s = *link);) {
		if (s->client != client) {
			link = &s->next;
			continue;
		}
		*link = s->next;
		sdsfree(s->topic);
		free(s);
	}
	kloom_mutex_unlock(&lock);
	for (sds message; !kloom_chan_recv(client->mailbox, &message, 0);)
		sdsfree(message);
	kloom_chan_free(client->mailbox);
}
