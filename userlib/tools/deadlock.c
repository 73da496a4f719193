// SPDX-License-Identifier: MIT
/*
 * A depth-first search of the graph of who waits for whom. The graph is read while the process
 * runs, so its edges are from different moments, and a busy lock can look like a cycle. A cycle
 * therefore counts only if a second look finds that none of its members has run, and that each
 * still waits.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "deadlock.h"
#include "output.h"
#include "set.h"
#include "waits.h"

/* Time for a task that has just been handed a lock to be woken. */
#define PAUSE_US 10000

struct node {
	struct party who;
	uint64_t progress;
	struct party awaited[MAX_AWAITED];
	unsigned int nr_awaited;

	/* The search's own. */
	unsigned int nr_followed;
	unsigned int depth; /* on the present path, counted from 1; or 0 */
	struct node *parent;
};

struct search {
	const struct process *process;
	struct set nodes;
	bool has_paused;
	struct deadlocks found;
};

/* It also compares nodes, which begin with a party. */
static int compare_parties(const void *left, const void *right)
{
	const struct party *a = left, *b = right;

	return (a->task > b->task) - (a->task < b->task) ?: a->thread - b->thread;
}

/* A number that grows whenever the task runs. */
static uint64_t progress_of(const struct task *task)
{
	return task->kernel.switches + task->kernel.handoffs + task->kernel.cpu_time;
}

static void add_node(const struct process *process, const struct task *task, void *nodes)
{
	struct wait wait = wait_of(process, task);
	struct node node = {
		.who = { task->kernel.id, task->kernel.id ? 0 : task->kernel.tid },
		.progress = progress_of(task),
		.nr_awaited = wait.nr_awaited,
	};

	memcpy(node.awaited, wait.awaited, sizeof(node.awaited));
	if (node.nr_awaited)
		set_add(nodes, &node, sizeof(node), compare_parties);
}

/* The main thread under kloom run is no task, for example. The set grows during the loop. */
static void add_awaited_threads(struct search *search)
{
	for (size_t i = 0; i < search->nodes.count; i++) {
		const struct node *node = search->nodes.all[i];
		const struct party *owner = &node->awaited[0];
		struct task thread;

		if (owner->thread && !set_find(&search->nodes, owner, compare_parties) &&
		    process_find_thread(search->process, owner->thread, &thread))
			add_node(search->process, &thread, &search->nodes);
	}
}

static bool still_waits(const struct process *process, const struct node *node,
			const struct node *next, struct task *task)
{
	struct wait wait;

	if (!(node->who.task ? process_find_task(process, node->who.task, task) :
			       process_find_thread(process, node->who.thread, task)) ||
	    progress_of(task) != node->progress)
		return false;
	wait = wait_of(process, task);
	for (unsigned int i = 0; i < wait.nr_awaited; i++)
		if (!compare_parties(&wait.awaited[i], &next->who))
			return true;
	return false;
}

/* The present path leads from first to last, and last waits for first. */
static void check_cycle(struct search *search, const struct node *first, const struct node *last)
{
	struct cycle cycle = { .count = last->depth - first->depth + 1 };
	struct deadlocks *found = &search->found;
	const struct node *node = last, *next = first;

	if (!search->has_paused)
		usleep(PAUSE_US);
	search->has_paused = true;
	cycle.tasks = must(calloc(cycle.count, sizeof(*cycle.tasks)));
	for (size_t i = cycle.count; i--; next = node, node = node->parent) {
		if (!still_waits(search->process, node, next, &cycle.tasks[i])) {
			free(cycle.tasks);
			return;
		}
	}
	found->cycles = grow(found->cycles, found->count, sizeof(cycle));
	found->cycles[found->count++] = cycle;
}

/* It does not recurse, since a chain of joins can be a million tasks long. */
static void search_from(struct search *search, struct node *node)
{
	node->depth = 1;
	while (node) {
		struct node *next;

		if (node->nr_followed == node->nr_awaited) {
			node->depth = 0;
			node = node->parent;
			continue;
		}
		next = set_find(&search->nodes, &node->awaited[node->nr_followed++],
				compare_parties);
		if (next && next->depth) {
			check_cycle(search, next, node);
		} else if (next && !next->nr_followed) {
			next->depth = node->depth + 1;
			next->parent = node;
			node = next;
		}
	}
}

struct deadlocks deadlocks_find(const struct process *process)
{
	struct search search = { .process = process };

	process_each_task(process, add_node, &search.nodes);
	add_awaited_threads(&search);
	for (size_t i = 0; i < search.nodes.count; i++) {
		struct node *node = search.nodes.all[i];

		if (!node->nr_followed)
			search_from(&search, node);
	}
	set_free(&search.nodes);
	return search.found;
}

void deadlocks_free(struct deadlocks *deadlocks)
{
	for (size_t i = 0; i < deadlocks->count; i++)
		free(deadlocks->cycles[i].tasks);
	free(deadlocks->cycles);
}
