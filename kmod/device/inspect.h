/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_INSPECT_H
#define _KLOOM_INSPECT_H

struct file;
struct kloom_ioc_delays;
struct kloom_ioc_stats;
struct kloom_ioc_tasks;
struct kloom_runtime;
struct seq_file;

int kloom_inspect_stats(struct kloom_runtime *runtime, struct kloom_ioc_stats *stats);
int kloom_inspect_delays(struct kloom_runtime *runtime, struct kloom_ioc_delays *sum);
int kloom_inspect_tasks(struct kloom_runtime *runtime, struct kloom_ioc_tasks *page);
void kloom_inspect_fdinfo(struct seq_file *seq, struct file *file);

#endif /* _KLOOM_INSPECT_H */
