// SPDX-License-Identifier: MIT
/* Generators: a task that makes an item each time that it is asked. */
#include <kloom.h>

#include "userlib/base/alloc.h"

/* Each request is answered by one item, so neither channel ever makes a sender wait. */
struct kloom_generator {
	struct kloom_chan *requests, *items;
	/* Has only this task, so that the task cannot outlive its owner. */
	struct kloom_group *group;
	kloom_task_t owner;
	kloom_generator_fn fn;
	void *arg;
	int result; /* set before items is closed */
	/* An item was asked for and not yet received; only the consumer uses this. */
	bool requested;
};

static int await_request(struct kloom_generator *generator)
{
	int error = kloom_chan_recv(generator->requests, NULL, KLOOM_NEVER);

	return error == -EPIPE ? -ECANCELED : error;
}

static int generate(void *arg)
{
	struct kloom_generator *generator = arg;
	int error = await_request(generator);

	generator->result = error ? error : generator->fn(generator, generator->arg);
	kloom_chan_close(generator->items);
	return 0;
}

static void destroy(struct kloom_generator *generator)
{
	kloom_group_free(generator->group);
	kloom_chan_free(generator->items);
	kloom_chan_free(generator->requests);
	free(generator);
}

int kloom_generator_new(struct kloom_generator **generator, size_t item_size,
			const struct kloom_attr *attr, kloom_generator_fn fn, void *arg)
{
	struct kloom_generator *made;
	int error;

	if (!generator || !fn)
		return -EINVAL;
	made = kloom__alloc(sizeof(*made));
	if (!made)
		return -ENOMEM;
	*made = (struct kloom_generator){ .owner = kloom_self(), .fn = fn, .arg = arg };
	error = kloom_group_new(&made->group, NULL);
	if (!error)
		error = kloom_chan_new(&made->requests, 0, 1);
	if (!error)
		error = kloom_chan_new(&made->items, item_size, 1);
	if (!error)
		error = kloom_group_spawn(made->group, attr, generate, made, KLOOM_NEVER);
	if (error)
		destroy(made);
	else
		*generator = made;
	return error;
}

int kloom_generator_yield(struct kloom_generator *generator, const void *item)
{
	int error = generator ? kloom_chan_send(generator->items, item, KLOOM_NEVER) : -EINVAL;

	if (error)
		return error == -EPIPE ? -ECANCELED : error;
	return await_request(generator);
}

int kloom_generator_next(struct kloom_generator *generator, void *item, int64_t deadline)
{
	int error;

	if (!generator)
		return -EINVAL;
	if (!generator->requested) {
		error = kloom_chan_send(generator->requests, NULL, deadline);
		if (error)
			return error;
	}
	error = kloom_chan_recv(generator->items, item, deadline);
	generator->requested = error;
	return error == -EPIPE && generator->result < 0 ? generator->result : error;
}

int kloom_generator_free(struct kloom_generator *generator)
{
	int error;

	if (!generator)
		return 0;
	if (kloom_self() != generator->owner)
		return -EPERM;
	/* Closing the channels ends a kloom_generator_yield() that is shielded from the cancel. */
	error = kloom_chan_close(generator->requests);
	if (error)
		return error;
	kloom_chan_close(generator->items);
	destroy(generator);
	return 0;
}
