// SPDX-License-Identifier: MIT
/* A picture with a lane for each executor. Its size is bounded by its pixels, not by the trace. */
#include <string.h>

#include "output.h"
#include "timeline.h"

#define WIDTH 900
#define LEFT 86
#define PLOT_WIDTH 790
#define TOP 44
#define LANE_PITCH 46
#define LANE_HEIGHT 28
#define LEGEND_COLUMNS 4
#define LEGEND_PITCH 20
#define THINNEST 1.0
#define MARKER_WIDTH 6

/* Those who confuse red with green can tell these apart too. */
static const char *const colours[] = {
	"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b4c9a",
};

#define NR_COLOURS (sizeof(colours) / sizeof(*colours))
#define OTHERS_COLOUR "#8c959f"

static const struct marker {
	const char *label, *shape, *colour;
} markers[] = {
	[EVENT_HANDOFF] = { "hand-off", "l-4-4l4-4l4 4z", "#cf222e" },
	[EVENT_PREEMPT] = { "preemption", "l-3-6h6z", "#424a53" },
	[EVENT_STEAL] = { "steal", "h-3v-6h6v6z", "#1a7f37" },
};

static void write_text(FILE *file, double x, unsigned int y, const char *style, const char *text)
{
	fprintf(file, "<text x=\"%.0f\" y=\"%u\"%s>", x, y, style);
	for (; *text; text++)
		if (strchr("<>&", *text))
			fprintf(file, "&#%d;", *text);
		else
			fputc(*text, file);
	fputs("</text>\n", file);
}

static void write_box(FILE *file, double x, unsigned int y, double width, int height,
		      const char *fill)
{
	fprintf(file, "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", x,
		y, width, height, fill);
}

static void write_marker(FILE *file, double x, unsigned int y, enum event event)
{
	fprintf(file, "<path d=\"M%.1f %u%s\" fill=\"%s\"/>\n", x, y, markers[event].shape,
		markers[event].colour);
}

static double x_of(const struct timeline *timeline, uint64_t time)
{
	return LEFT + (double)time * PLOT_WIDTH / (double)(timeline->length ?: 1);
}

static unsigned int y_of(unsigned int lane)
{
	return TOP + lane * LANE_PITCH;
}

static const char *colour_of(const struct timeline *timeline, const struct role *role)
{
	for (size_t i = 0; i < NR_COLOURS && i < timeline->roles.count; i++)
		if (timeline->roles.all[i] == role)
			return colours[i];
	return OTHERS_COLOUR;
}

/* A mark is left out if its pixels have been painted already. */
static void write_marks(FILE *file, const struct timeline *timeline)
{
	double painted[MAX_LANES][EVENT_STEAL + 1] = { 0 };

	for (size_t i = 0; i < timeline->nr_marks; i++) {
		const struct mark *mark = &timeline->marks[i];
		double left = x_of(timeline, mark->start),
		       right = x_of(timeline, mark->start + mark->length);
		double *edge = &painted[mark->lane][mark->event];

		if (right <= *edge)
			continue;
		if (mark->event != EVENT_SWITCH) {
			write_marker(file, left, y_of(mark->lane) - 1, mark->event);
			*edge = left + MARKER_WIDTH;
			continue;
		}
		left = left > *edge ? left : *edge;
		*edge = right > left + THINNEST ? right : left + THINNEST;
		write_box(file, left, y_of(mark->lane), *edge - left, LANE_HEIGHT,
			  colour_of(timeline, mark->role));
	}
}

static void write_axis(FILE *file, const struct timeline *timeline, unsigned int y)
{
	uint64_t step = 1;

	/* The step goes through 1, 2, 5, 10, 20, and so on. */
	for (int i = 0; timeline->length / step > 10; i++)
		step = i % 3 == 1 ? step / 2 * 5 : step * 2;
	for (uint64_t time = 0; time <= timeline->length; time += step) {
		write_box(file, x_of(timeline, time), y, 1, 5, OTHERS_COLOUR);
		write_text(file, x_of(timeline, time), y + 18, " text-anchor=\"middle\"",
			   format("%g ms", (double)time / 1e6).text);
	}
}

static void write_legend(FILE *file, const struct timeline *timeline, unsigned int top)
{
	const unsigned int column = PLOT_WIDTH / LEGEND_COLUMNS;

	for (enum event event = EVENT_HANDOFF; event <= EVENT_STEAL; event++) {
		unsigned int x = LEFT + (event - EVENT_HANDOFF) * column;

		write_marker(file, x + 5, top, event);
		write_text(file, x + 16, top, "", markers[event].label);
	}
	for (size_t i = 0; i < timeline->roles.count && i <= NR_COLOURS; i++) {
		const struct role *role = timeline->roles.all[i];
		unsigned int x = LEFT + i % LEGEND_COLUMNS * column;
		unsigned int y = top + (1 + i / LEGEND_COLUMNS) * LEGEND_PITCH;

		write_box(file, x, y - 10, 11, 11, colour_of(timeline, role));
		write_text(file, x + 16, y, "", i < NR_COLOURS ? role->name : "others");
	}
}

void write_svg(FILE *file, const struct timeline *timeline)
{
	unsigned int axis = y_of(timeline->nr_lanes) - 12, legend = axis + 44;
	unsigned int height =
		legend + (timeline->roles.count > LEGEND_COLUMNS ? 2 : 1) * LEGEND_PITCH + 14;

	fprintf(file,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		"viewBox=\"0 0 %d %u\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2328\">\n",
		WIDTH, height, WIDTH, height);
	write_box(file, 0, 0, WIDTH, (int)height, "#ffffff");
	write_text(file, 12, 22, " font-weight=\"bold\"", timeline->title);
	for (unsigned int lane = 0; lane < timeline->nr_lanes; lane++) {
		write_text(file, 12, y_of(lane) + 18, "", format("executor %u", lane).text);
		write_box(file, LEFT, y_of(lane), PLOT_WIDTH, LANE_HEIGHT, "#eff2f5");
	}
	write_marks(file, timeline);
	write_axis(file, timeline, axis);
	write_legend(file, timeline, legend);
	fputs("</svg>\n", file);
}
