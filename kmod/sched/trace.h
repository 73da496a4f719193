/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tracepoints. Many fire in an interrupt or in another process, so each records the process that
 * owns the runtime.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kloom

#if !defined(_KLOOM_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _KLOOM_TRACE_H

#include <linux/tracepoint.h>

#include "sched/executor.h"

void kloom_trace_name(const struct kloom_runtime *runtime, u64 id, const char *name, bool is_new);
void kloom_trace_spawn(const struct kloom_runtime *runtime, const struct kloom_ioc_spawn *spawn);
void kloom_trace_rename(const struct kloom_runtime *runtime, const struct kloom_ioc_rename *rename);

/* clang-format off */
DECLARE_EVENT_CLASS(kloom_name_event,
	TP_PROTO(const struct kloom_runtime *runtime, u64 id, const char *name),
	TP_ARGS(runtime, id, name),
	TP_STRUCT__entry(
		__field(pid_t, owner)
		__field(u64, task)
		__array(char, name, KLOOM_NAME_SIZE)
	),
	TP_fast_assign(
		__entry->owner = runtime->owner;
		__entry->task = id;
		memcpy(__entry->name, name, KLOOM_NAME_SIZE);
	),
	TP_printk("owner=%d task=%#llx name=%s", __entry->owner, __entry->task, __entry->name)
);

DEFINE_EVENT(kloom_name_event, kloom_spawn,
	TP_PROTO(const struct kloom_runtime *runtime, u64 id, const char *name),
	TP_ARGS(runtime, id, name));

DEFINE_EVENT(kloom_name_event, kloom_rename,
	TP_PROTO(const struct kloom_runtime *runtime, u64 id, const char *name),
	TP_ARGS(runtime, id, name));

DECLARE_EVENT_CLASS(kloom_task_event,
	TP_PROTO(const struct kloom_executor *executor, const struct kloom_task *task),
	TP_ARGS(executor, task),
	TP_STRUCT__entry(
		__field(pid_t, owner)
		__field(u32, executor)
		__field(u64, task)
	),
	TP_fast_assign(
		__entry->owner = executor->runtime->owner;
		__entry->executor = executor->index;
		__entry->task = task ? kloom_task_id(task) : 0;
	),
	TP_printk("owner=%d executor=%u task=%#llx", __entry->owner, __entry->executor,
		  __entry->task)
);

#define KLOOM_TASK_EVENT(name)									\
	DEFINE_EVENT(kloom_task_event, name,							\
		TP_PROTO(const struct kloom_executor *executor, const struct kloom_task *task),	\
		TP_ARGS(executor, task))
/* clang-format on */

KLOOM_TASK_EVENT(kloom_ready); /* the task is new, or its wait has ended */
KLOOM_TASK_EVENT(kloom_switch); /* the task runs from now on; with no task, nothing runs */
KLOOM_TASK_EVENT(kloom_steal);
KLOOM_TASK_EVENT(kloom_handoff);
KLOOM_TASK_EVENT(kloom_preempt);
KLOOM_TASK_EVENT(kloom_exit);

#endif /* _KLOOM_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH kmod/sched
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
