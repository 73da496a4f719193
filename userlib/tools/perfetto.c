// SPDX-License-Identifier: MIT
/* The Trace Event Format, with a thread for each executor. It is written an event at a time. */
#include "output.h"
#include "timeline.h"

static json_object *new_event(const char *phase, const char *name, unsigned int lane)
{
	json_object *event = new_object();

	put_text(event, "ph", phase);
	put_text(event, "name", name);
	put_number(event, "pid", 1);
	/* Viewers take thread 0 for the idle one. */
	put_number(event, "tid", lane + 1);
	return event;
}

static void put_microseconds(json_object *event, const char *key, uint64_t nanoseconds)
{
	double value = (double)nanoseconds / 1000;

	put_json(event, key, json_object_new_double_s(value, format("%.3f", value).text));
}

static json_object *naming_event(const char *what, unsigned int lane, const char *name)
{
	json_object *event = new_event("M", what, lane);

	put_text(put_object(event, "args"), "name", name);
	return event;
}

static json_object *mark_event(const struct mark *mark)
{
	json_object *event, *arguments;

	if (mark->event == EVENT_SWITCH) {
		event = new_event("X", mark->role->name, mark->lane);
		put_microseconds(event, "dur", mark->length);
	} else {
		event = new_event("i", event_names[mark->event], mark->lane);
	}
	put_microseconds(event, "ts", mark->start);
	arguments = put_object(event, "args");
	put_hex(arguments, "task", mark->task);
	if (mark->event != EVENT_SWITCH)
		put_text(arguments, "name", mark->role->name);
	if (mark->queued)
		put_microseconds(arguments, "queued_us", mark->queued);
	return event;
}

void write_perfetto(FILE *file, const struct timeline *timeline)
{
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", file);
	print_json(file, naming_event("process_name", 0, timeline->title));
	for (unsigned int lane = 0; lane < timeline->nr_lanes; lane++) {
		fputc(',', file);
		print_json(file,
			   naming_event("thread_name", lane, format("executor %u", lane).text));
	}
	for (size_t i = 0; i < timeline->nr_marks; i++) {
		fputc(',', file);
		print_json(file, mark_event(&timeline->marks[i]));
	}
	fputs("]}\n", file);
}
