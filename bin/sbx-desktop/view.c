/* Coordinates. Each task speaks in the pixels of its own last screenshot. */
#include "desktop.h"

#define SIZE_DEFAULT 1280
#define CHOICES_MAX 256

/* The tasks that asked for a size other than the default. The oldest makes room. */
static struct choice {
	char *task;
	int max_size;
} choices[CHOICES_MAX];

static char *task_of(const struct sbx_request *request)
{
	return sbx_format("%s %s", sbx_json_text(request->caller, "account") ?: "",
			  sbx_json_text(request->caller, "taskId") ?: "");
}

static struct choice *choice_of(const struct sbx_request *request)
{
	SBX_FREE char *task = task_of(request);

	for (size_t i = 0; i < CHOICES_MAX; i++)
		if (sbx_equal(choices[i].task, task))
			return &choices[i];
	return NULL;
}

void view_choose(const struct sbx_request *request, int64_t max_size)
{
	static size_t next;
	struct choice *choice = choice_of(request);

	if (!choice && max_size) {
		choice = &choices[next++ % CHOICES_MAX];
		free(choice->task);
		choice->task = task_of(request);
	}
	if (choice)
		choice->max_size = (int)max_size;
}

/* To the nearest, also below zero. */
static int scaled(int value, int to, int from)
{
	return (int)(((int64_t)value * to + (value < 0 ? -from : from) / 2) / from);
}

struct view view_of(const struct sbx_request *request)
{
	const struct choice *choice = choice_of(request);
	int side = SBX_MAX(display.width, display.height);
	int cap = choice && choice->max_size ? choice->max_size : SIZE_DEFAULT;

	cap = SBX_MIN(cap, side);
	return (struct view){ SBX_MAX(scaled(display.width, cap, side), 1),
			      SBX_MAX(scaled(display.height, cap, side), 1) };
}

int view_point(const struct sbx_request *request, const char *x, const char *y, xcb_point_t *point,
	       struct sbx_error *err)
{
	struct view view = view_of(request);
	int across = (int)sbx_json_integer(request->args, x, -1);
	int down = (int)sbx_json_integer(request->args, y, -1);

	if (across < 0 || across >= view.width || down < 0 || down >= view.height)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"%s %d, %s %d is outside the screenshot, which is %d by %d", x,
				across, y, down, view.width, view.height);
	/* The middle of what that pixel shows. */
	point->x = (int16_t)((2 * across + 1) * display.width / (2 * view.width));
	point->y = (int16_t)((2 * down + 1) * display.height / (2 * view.height));
	return 0;
}

void view_put_point(struct view view, int x, int y, jv *object)
{
	sbx_json_set(object, "x", jv_number((int)((x + 0.5) * view.width / display.width)));
	sbx_json_set(object, "y", jv_number((int)((y + 0.5) * view.height / display.height)));
}

void view_put_area(struct view view, xcb_rectangle_t area, jv *object)
{
	sbx_json_set(object, "x", jv_number(scaled(area.x, view.width, display.width)));
	sbx_json_set(object, "y", jv_number(scaled(area.y, view.height, display.height)));
	sbx_json_set(object, "width", jv_number(scaled(area.width, view.width, display.width)));
	sbx_json_set(object, "height", jv_number(scaled(area.height, view.height, display.height)));
}
