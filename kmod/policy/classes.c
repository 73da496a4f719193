// SPDX-License-Identifier: GPL-2.0-only
/*
 * Shares the CPU between classes by weight. Each class has a virtual time, which advances by the
 * CPU time that its tasks use, multiplied by the class's price. The class whose next turn would end
 * first in virtual time goes next. A class is "busy" while it has a task queued or running.
 */
#include "policy/classes.h"

/*
 * A class's price is this divided by its weight. At the greatest weight, rounding errs by under 1%.
 */
#define UNIT_PRICE BIT(20)

/*
 * A class cannot get further ahead of the others than by one long burst. If it seems to be further
 * ahead than this, its virtual time is old and the others' have wrapped.
 */
#define MAX_DEBT_IN_SLICES 8

#define for_each_id(id, rest, set) \
	for (u64 rest = (set), id; rest && (id = __ffs(rest), true); rest &= rest - 1)

void kloom_class_add(struct kloom_rq *rq, unsigned int id, struct kloom_class_rq *class,
		     unsigned int weight)
{
	*class = (struct kloom_class_rq){
		.bit = BIT_ULL(id),
		.price = UNIT_PRICE / weight,
		.weight = weight,
	};
	for (int level = 0; level < KLOOM_NR_LEVELS; level++) {
		INIT_LIST_HEAD(&class->queues[level].entities);
		class->queues[level].bit = BIT(level);
		class->queues[level].price = BIT(KLOOM_PRICE_SHIFT);
	}
	WRITE_ONCE(rq->classes[id], class);
}

/*
 * Returns the weighted mean of the busy classes' virtual times, which is where a class starts when
 * it becomes busy. The least time would not do. A class with a small weight is rightly far behind,
 * and a class that started beside it would in effect be paid for the time that it was idle.
 */
static u64 mean_time(const struct kloom_rq *rq)
{
	u64 base = rq->classes[__ffs(rq->busy_classes)]->time;
	s64 sum = 0, weights = 0;

	for_each_id(id, rest, rq->busy_classes) {
		const struct kloom_class_rq *class = rq->classes[id];

		sum += (s64)(class->time - base) / KLOOM_MAX_CLASSES * class->weight;
		weights += class->weight;
	}
	return base + sum / weights * KLOOM_MAX_CLASSES;
}

/* Moves newly busy classes to the mean. A class that is a little ahead keeps its debt. */
static void let_in(struct kloom_rq *rq, u64 newcomers)
{
	u64 mean = mean_time(rq);

	for_each_id(id, rest, newcomers) {
		struct kloom_class_rq *class = rq->classes[id];

		if ((class->time - mean) / class->price > (u64)rq->slice * MAX_DEBT_IN_SLICES)
			class->time = mean;
	}
}

/*
 * Returns the virtual time at which the class's next turn would end. A class with a light task asks
 * for a short turn, and so is chosen sooner.
 */
static u64 turn_ends(const struct kloom_rq *rq, const struct kloom_class_rq *class)
{
	u64 turn = min(rq->bounds[__ffs(kloom_class_levels(rq, class))], rq->slice);

	return class->time + turn * class->price;
}

/* Some task must be queued or running. */
struct kloom_class_rq *kloom_class_choose(struct kloom_rq *rq)
{
	u64 busy = rq->queued_classes | (rq->running ? BIT_ULL(rq->running->counted_in) : 0);
	struct kloom_class_rq *best = rq->classes[__ffs(busy)];

	if (busy & ~rq->busy_classes)
		let_in(rq, busy & ~rq->busy_classes);
	rq->busy_classes = busy;
	for_each_id(id, rest, busy & (busy - 1))
		if ((s64)(turn_ends(rq, rq->classes[id]) - turn_ends(rq, best)) < 0)
			best = rq->classes[id];
	return best;
}

/* Counts a class's tasks. A caller without the lock may not yet see a class that was just added. */
static int tasks_in(const struct kloom_rq *rq, bool busy, unsigned int id)
{
	const struct kloom_class_rq *class = READ_ONCE(rq->classes[id]);
	int count;

	if (!class)
		return 0;
	count = busy && READ_ONCE(rq->serving) == class;
	for (int level = 0; level < KLOOM_NR_LEVELS; level++)
		count += READ_ONCE(class->queues[level].length);
	return count;
}

/*
 * Weights are honoured across executors only if each class is spread over the executors. So this
 * finds the class in which "from" has the greatest excess of tasks over "to". It stores that class
 * in *found, and returns the excess. Without the locks, the answer is only a hint.
 */
int kloom_class_most_uneven(const struct kloom_rq *from, bool from_is_busy,
			    const struct kloom_rq *to, bool to_is_busy, unsigned int *found)
{
	int most = INT_MIN;

	for_each_id(id, rest, READ_ONCE(from->queued_classes)) {
		int excess = tasks_in(from, from_is_busy, id) - tasks_in(to, to_is_busy, id);

		if (excess > most) {
			most = excess;
			*found = id;
		}
	}
	return most;
}
