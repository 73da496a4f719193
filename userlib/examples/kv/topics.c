// SPDX-License-Identifier: MIT
/* Publish and subscribe. A publisher never waits: a subscriber that falls far behind is dropped. */
#include <stdlib.h>
#include <string.h>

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
	kloom_mutex_enter(&lock);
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

/* Needs the lock, so that no more messages can come meanwhile. */
static void empty_mailbox(struct client *client)
{
	for (sds message; client->mailbox && !kloom_chan_recv(client->mailbox, &message, 0);) {
		client->output = must_have(sdscatsds(client->output, message));
		sdsfree(message);
	}
}

void topic_catch_up(struct client *client)
{
	if (!client->topics)
		return;
	kloom_mutex_enter(&lock);
	empty_mailbox(client);
	kloom_mutex_unlock(&lock);
}

/*
 * Searches from @link on for the client's subscription to @topic, or to any topic if that is NULL.
 * Gives the link that points to it, or the link at the end of the list.
 */
static struct subscription **find(struct subscription **link, const struct client *client,
				  sds topic)
{
	while (*link && ((*link)->client != client || (topic && sdscmp((*link)->topic, topic))))
		link = &(*link)->next;
	return link;
}

static void subscribe(struct client *client, sds topic)
{
	struct subscription **link = find(&subscriptions, client, topic);

	if (*link)
		return;
	*link = must_have(malloc(sizeof(**link)));
	**link = (struct subscription){ .client = client, .topic = must_have(sdsdup(topic)) };
	client->topics++;
}

/* Gives the topic, to be freed. */
static sds unsubscribe(struct subscription **link)
{
	struct subscription *s = *link;
	sds topic = s->topic;

	*link = s->next;
	s->client->topics--;
	free(s);
	return topic;
}

static void confirm(struct client *client, const char *what, sds topic)
{
	reply(client, "*3\r\n$%zu\r\n%s\r\n", strlen(what), what);
	client->output = append_bulk(client->output, topic);
	reply(client, ":%d\r\n", client->topics);
}

void topic_subscribe(struct client *client, sds *args, int count)
{
	if (!client->mailbox && kloom_chan_new(&client->mailbox, sizeof(sds), MAILBOX_SIZE))
		must_have(NULL);
	kloom_mutex_enter(&lock);
	for (int i = 0; i < count; i++) {
		subscribe(client, args[i]);
		confirm(client, "subscribe", args[i]);
	}
	kloom_mutex_unlock(&lock);
}

static void unsubscribe_all(struct client *client, bool confirming)
{
	for (struct subscription **link = &subscriptions; *(link = find(link, client, NULL));) {
		sds topic = unsubscribe(link);

		if (confirming)
			confirm(client, "unsubscribe", topic);
		sdsfree(topic);
	}
}

void topic_unsubscribe(struct client *client, sds *args, int count)
{
	kloom_mutex_enter(&lock);
	/* A message that came after the confirmation would pass for the reply to a command. */
	empty_mailbox(client);
	for (int i = 0; i < count; i++) {
		struct subscription **link = find(&subscriptions, client, args[i]);

		if (*link)
			sdsfree(unsubscribe(link));
		confirm(client, "unsubscribe", args[i]);
	}
	if (!count && client->topics)
		unsubscribe_all(client, true);
	else if (!count)
		confirm(client, "unsubscribe", NULL);
	kloom_mutex_unlock(&lock);
}

void topic_leave_all(struct client *client)
{
	if (!client->mailbox)
		return;
	kloom_mutex_enter(&lock);
	empty_mailbox(client);
	unsubscribe_all(client, false);
	kloom_mutex_unlock(&lock);
	kloom_chan_free(client->mailbox);
	client->mailbox = NULL;
}
