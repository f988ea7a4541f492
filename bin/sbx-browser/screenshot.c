/* Pictures of a tab, scaled down to what a model takes. */
#include "bin/sbx-browser/browser.h"

#define SIDE_DEFAULT 1568
/* In CSS pixels. More of a page would be a smear. */
#define PAGE_SIDE_MAX 16384
#define JPEG_QUALITY 80

struct shot {
	double x, y, width, height, scale;
	bool jpeg, full_page, truncated;
};

static void capture(struct action *action);

static jv pixels(double length, double scale)
{
	return sbx_json_of_integer(SBX_MAX((int64_t)(length * scale + 0.5), 1));
}

static void on_captured(struct action *action, jv result)
{
	struct shot *shot = action->state;

	if (sbx_json_size(sbx_json_get(result, "data")) > SBX_DATA_MAX) {
		if (shot->jpeg)
			shot->scale /= 2;
		shot->jpeg = true;
		capture(action);
		return;
	}
	action->tab->shot_scale = shot->scale;
	action->tab->shot_full_page = shot->full_page;
	action_finish(action,
		      SBX_OBJECT({ "imageBase64", sbx_json_copy(result, "data") },
				 { "mimeType", jv_string(shot->jpeg ? "image/jpeg" : "image/png") },
				 { "width", pixels(shot->width, shot->scale) },
				 { "height", pixels(shot->height, shot->scale) },
				 { "scale", jv_number(shot->scale) },
				 { "truncated", sbx_json_of_flag(shot->truncated) }));
}

static void capture(struct action *action)
{
	const struct shot *shot = action->state;
	jv clip = jv_invalid();

	/* With a clip Chromium lays the page out again, which takes frames. */
	if (shot->full_page || shot->scale < 1)
		clip = SBX_OBJECT({ "x", jv_number(shot->x) }, { "y", jv_number(shot->y) },
				  { "width", jv_number(shot->width) },
				  { "height", jv_number(shot->height) },
				  { "scale", jv_number(shot->scale) });
	action_send(action, action->tab->cdp, "Page.captureScreenshot",
		    SBX_OBJECT({ "format", jv_string(shot->jpeg ? "jpeg" : "png") },
			       { "quality", shot->jpeg ? jv_number(JPEG_QUALITY) : jv_invalid() },
			       { "clip", clip }, { "optimizeForSpeed", jv_true() },
			       { "captureBeyondViewport", jv_bool(shot->full_page) }),
		    on_captured);
}

static double measure(jv metrics, const char *box, const char *key)
{
	return sbx_json_as_number(sbx_json_get(sbx_json_get(metrics, box), key), 0);
}

static void on_metrics(struct action *action, jv metrics)
{
	struct shot *shot = action->state;
	double side = (double)sbx_json_integer(action->args, "maxSide", SIDE_DEFAULT);

	shot->jpeg = sbx_equal(sbx_json_text(action->args, "format"), "jpeg");
	shot->full_page = sbx_json_flag(action->args, "fullPage");
	shot->width = action->tab->session->width;
	shot->height = action->tab->session->height;
	if (shot->full_page) {
		double width = SBX_MAX(shot->width, measure(metrics, "cssContentSize", "width"));
		double height = SBX_MAX(shot->height, measure(metrics, "cssContentSize", "height"));

		shot->truncated = SBX_MAX(width, height) > PAGE_SIDE_MAX;
		shot->width = SBX_MIN(width, PAGE_SIDE_MAX);
		shot->height = SBX_MIN(height, PAGE_SIDE_MAX);
	} else {
		shot->x = measure(metrics, "cssVisualViewport", "pageX");
		shot->y = measure(metrics, "cssVisualViewport", "pageY");
	}
	shot->scale = SBX_MIN(1, side / SBX_MAX(shot->width, shot->height));
	capture(action);
}

static void screenshot_start(struct action *action)
{
	action_send(action, action->tab->cdp, "Page.getLayoutMetrics", jv_invalid(), on_metrics);
}

int browser_screenshot(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { screenshot_start, sizeof(struct shot),
						 .reads = true };

	return action_run(request, &kind, err);
}
