// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/ioctl.h>

#include "delays.h"

struct classes classes_read(const struct process *process)
{
	struct classes classes = { 0 };

	for (uint32_t id = 0;; id++) {
		struct kloom_ioc_delays delays = { .class_id = id };

		if (ioctl(process->device, KLOOM_IOC_DELAYS, &delays))
			break;
		classes.each = grow(classes.each, id, sizeof(*classes.each));
		classes.each[classes.count++] =
			(struct class_delays){ process_class(process, id), delays };
	}
	if (errno != ENOENT || !classes.count)
		fail("cannot read the delays of process %d", process->pid);
	return classes;
}

/* A class is never removed, so the later sample has every class of the earlier one. */
struct classes classes_since(const struct classes *before, const struct classes *after)
{
	struct classes change = { copy_of(after->each, after->count * sizeof(*after->each)),
				  after->count };

	for (size_t id = 0; id < before->count; id++) {
		const struct kloom_ioc_delays *earlier = &before->each[id].delays;

		change.each[id].delays.total -= earlier->total;
		for (unsigned int i = 0; i < KLOOM_DELAY_BUCKETS; i++)
			change.each[id].delays.counts[i] -= earlier->counts[i];
	}
	return change;
}

uint64_t delays_bound(unsigned int bucket)
{
	return UINT64_C(1000) << bucket;
}

uint64_t delays_count(const struct kloom_ioc_delays *delays)
{
	uint64_t count = 0;

	for (unsigned int i = 0; i < KLOOM_DELAY_BUCKETS; i++)
		count += delays->counts[i];
	return count;
}

uint64_t delays_percentile(const struct kloom_ioc_delays *delays, unsigned int percent)
{
	double rank = (double)delays_count(delays) * percent / 100;
	uint64_t from = 0;

	for (unsigned int i = 0; i + 1 < KLOOM_DELAY_BUCKETS; from = delays_bound(i++)) {
		double count = (double)delays->counts[i];

		if (rank <= count)
			return from + (uint64_t)((double)(delays_bound(i) - from) * rank / count);
		rank -= count;
	}
	return from;
}

static void put_delays(json_object *object, const struct kloom_ioc_delays *delays)
{
	uint64_t count = delays_count(delays);
	json_object *buckets;

	put_number(object, "count", count);
	put_number(object, "total_ns", delays->total);
	if (count) {
		put_number(object, "p50_ns", delays_percentile(delays, 50));
		put_number(object, "p99_ns", delays_percentile(delays, 99));
	}
	buckets = put_array(object, "buckets");
	for (unsigned int i = 0; i < KLOOM_DELAY_BUCKETS; i++) {
		json_object *bucket;

		if (!delays->counts[i])
			continue;
		bucket = append_object(buckets);
		if (i + 1 < KLOOM_DELAY_BUCKETS)
			put_number(bucket, "below_ns", delays_bound(i));
		put_number(bucket, "count", delays->counts[i]);
	}
}

void put_classes(json_object *object, const struct classes *classes)
{
	json_object *list = put_array(object, "classes");

	for (size_t id = 0; id < classes->count; id++) {
		json_object *class = append_object(list);

		put_number(class, "id", id);
		put_text(class, "name", classes->each[id].class.name);
		put_number(class, "weight", classes->each[id].class.weight);
		put_delays(put_object(class, "delays"), &classes->each[id].delays);
	}
}
