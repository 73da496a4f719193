// SPDX-License-Identifier: GPL-2.0-only
/* What a runtime shows to whoever holds its descriptor. Nothing here changes it. */
#include <linux/nospec.h>
#include <linux/seq_file.h>

#include "executor.h"
#include "inspect.h"

static void add_counters(struct kloom_ioc_stats *stats, struct kloom_executor *executor)
{
	raw_spin_lock_irq(&executor->lock);
	stats->queued += executor->nr_queued;
	stats->switches += executor->switches;
	stats->steals += executor->steals;
	stats->handoffs += executor->handoffs;
	stats->preemptions += executor->preemptions;
	stats->shortages += executor->shortages;
	raw_spin_unlock_irq(&executor->lock);
}

int kloom_inspect_stats(struct kloom_runtime *runtime, struct kloom_ioc_stats *stats)
{
	u32 chosen = stats->executor;

	if (!kloom_runtime_is_ready(runtime))
		return -ENXIO;
	if (chosen != KLOOM_ALL_EXECUTORS && chosen >= runtime->nr_executors)
		return -EINVAL;

	*stats = (struct kloom_ioc_stats){
		.executor = chosen,
		.executors = runtime->nr_executors,
		.tasks = max(atomic_read(&runtime->nr_tasks), 0),
	};
	raw_spin_lock_irq(&runtime->spares.lock);
	stats->carriers = runtime->spares.nr_carriers;
	stats->spares = runtime->spares.count;
	raw_spin_unlock_irq(&runtime->spares.lock);

	if (chosen != KLOOM_ALL_EXECUTORS) {
		add_counters(stats,
			     &runtime->executors[array_index_nospec(chosen, runtime->nr_executors)]);
		return 0;
	}
	for (unsigned int i = 0; i < runtime->nr_executors; i++)
		add_counters(stats, &runtime->executors[i]);
	return 0;
}

void kloom_inspect_fdinfo(struct seq_file *seq, struct file *file)
{
	struct kloom_ioc_stats stats = { .executor = KLOOM_ALL_EXECUTORS };

	if (kloom_inspect_stats(file->private_data, &stats))
		return;
	seq_printf(seq, "kloom-executors:\t%u\n", stats.executors);
	seq_printf(seq, "kloom-carriers:\t%u\n", stats.carriers);
	seq_printf(seq, "kloom-spares:\t%u\n", stats.spares);
	seq_printf(seq, "kloom-tasks:\t%llu\n", stats.tasks);
	seq_printf(seq, "kloom-queued:\t%llu\n", stats.queued);
	seq_printf(seq, "kloom-switches:\t%llu\n", stats.switches);
	seq_printf(seq, "kloom-steals:\t%llu\n", stats.steals);
	seq_printf(seq, "kloom-handoffs:\t%llu\n", stats.handoffs);
	seq_printf(seq, "kloom-preemptions:\t%llu\n", stats.preemptions);
	seq_printf(seq, "kloom-shortages:\t%llu\n", stats.shortages);
}
