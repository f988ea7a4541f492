/* Takes the screen's pixels, through shared memory where the server can, and shrinks them. */
#include <sys/mman.h>
#include <xcb/shm.h>

#include "desktop.h"
#include "lib/file.h"
#include "lib/text.h"

struct image {
	const uint8_t *pixels;
	size_t stride, pixel_size;
	bool big_endian;
	/* Of red, green and blue. */
	uint32_t masks[3];
};

static struct {
	uint8_t *memory;
	size_t size;
	xcb_shm_seg_t segment;
} shared;

void screenshot_forget(void)
{
	if (shared.memory)
		munmap(shared.memory, shared.size);
	shared.memory = NULL;
}

static bool share(size_t size)
{
	const xcb_query_extension_reply_t *shm = xcb_get_extension_data(display.xcb, &xcb_shm_id);

	if (shared.memory && shared.size == size)
		return true;
	if (!display.local || !shm || !shm->present)
		return false;
	if (shared.memory)
		xcb_shm_detach(display.xcb, shared.segment);
	screenshot_forget();

	SBX_FD int fd = memfd_create("screen", MFD_CLOEXEC);
	void *memory = fd < 0 || ftruncate(fd, (off_t)size) < 0
			       ? MAP_FAILED
			       : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return false;
	shared = (typeof(shared)){ memory, size, xcb_generate_id(display.xcb) };
	/* If this fails, so does each use of the segment. */
	xcb_shm_attach_fd(display.xcb, shared.segment, sbx_fd_take(&fd), false);
	return true;
}

static const xcb_visualtype_t *root_visual(void)
{
	for (xcb_depth_iterator_t depths = xcb_screen_allowed_depths_iterator(display.screen);
	     depths.rem; xcb_depth_next(&depths))
		for (xcb_visualtype_iterator_t visuals = xcb_depth_visuals_iterator(depths.data);
		     visuals.rem; xcb_visualtype_next(&visuals))
			if (visuals.data->visual_id == display.screen->root_visual)
				return visuals.data;
	return NULL;
}

static int learn_format(struct image *image, struct sbx_error *err)
{
	const xcb_setup_t *setup = xcb_get_setup(display.xcb);
	const xcb_visualtype_t *visual = root_visual();
	xcb_format_iterator_t formats = xcb_setup_pixmap_formats_iterator(setup);

	while (formats.rem && formats.data->depth != display.screen->root_depth)
		xcb_format_next(&formats);
	if (!formats.rem || formats.data->bits_per_pixel < 16 || !visual || !visual->red_mask ||
	    !visual->green_mask || !visual->blue_mask)
		return sbx_fail(err, SBX_UNSUPPORTED, "the screen is not in true colour");

	size_t pad = formats.data->scanline_pad / 8, pixel_size = formats.data->bits_per_pixel / 8;

	*image = (struct image){
		.stride = (display.width * pixel_size + pad - 1) / pad * pad,
		.pixel_size = pixel_size,
		.big_endian = setup->image_byte_order == XCB_IMAGE_ORDER_MSB_FIRST,
		.masks = { visual->red_mask, visual->green_mask, visual->blue_mask },
	};
	return 0;
}

/* The pixels may live in *reply, which the caller frees. */
static int capture(struct image *image, xcb_get_image_reply_t **reply, struct sbx_error *err)
{
	size_t size = image->stride * display.height;
	SBX_FREE xcb_shm_get_image_reply_t *done =
		share(size) ? ASK(shm_get_image, display.root, 0, 0, display.width, display.height,
				  UINT32_MAX, XCB_IMAGE_FORMAT_Z_PIXMAP, shared.segment, 0)
			    : NULL;

	if (done) {
		image->pixels = shared.memory;
		return 0;
	}
	*reply = ASK(get_image, XCB_IMAGE_FORMAT_Z_PIXMAP, display.root, 0, 0, display.width,
		     display.height, UINT32_MAX);
	if (!*reply || (size_t)xcb_get_image_data_length(*reply) < size)
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"the X server does not give its screen");
	image->pixels = xcb_get_image_data(*reply);
	return 0;
}

static void row_to_rgb(const struct image *image, int y, uint8_t *restrict rgb)
{
	const uint8_t *at = image->pixels + image->stride * y;
	const uint8_t *end = at + image->pixel_size * display.width;

	if (image->pixel_size == 4 && !image->big_endian && image->masks[0] == 0xff0000 &&
	    image->masks[2] == 0xff) {
		for (; at < end; at += 4, rgb += 3) {
			rgb[0] = at[2];
			rgb[1] = at[1];
			rgb[2] = at[0];
		}
		return;
	}
	for (; at < end; at += image->pixel_size) {
		uint64_t pixel = 0;

		for (size_t i = 0; i < image->pixel_size; i++)
			pixel = pixel << 8 | at[image->big_endian ? i : image->pixel_size - 1 - i];
		for (int i = 0; i < 3; i++)
			*rgb++ = (uint8_t)((pixel & image->masks[i]) * 255 / image->masks[i]);
	}
}

/*
 * A line of `from` pixels shrinks to `to`. Of the `from` parts of pixel `target`, how many does
 * pixel `source` cover? Averaging by area keeps thin strokes of text, which sampling drops.
 */
static int overlap(int source, int target, int from, int to)
{
	return SBX_MIN((source + 1) * to, (target + 1) * from) -
	       SBX_MAX(source * to, target * from);
}

static void shrink_row(const struct image *image, struct view view, int y, uint8_t *out)
{
	int width = display.width, height = display.height;
	SBX_FREE uint8_t *rgb = sbx_alloc(3 * (size_t)width);
	SBX_FREE uint32_t *sums = sbx_alloc(3 * sizeof(*sums) * width);
	float share_of_part = 1 / ((float)width * (float)height);

	for (int row = y * height / view.height; row * view.height < (y + 1) * height; row++) {
		uint32_t weight = overlap(row, y, height, view.height);

		row_to_rgb(image, row, rgb);
		for (int i = 0; i < 3 * width; i++)
			sums[i] += weight * rgb[i];
	}
	for (int x = 0; x < view.width; x++) {
		int64_t colour[3] = { 0 };

		for (int at = x * width / view.width; at * view.width < (x + 1) * width; at++)
			for (int i = 0; i < 3; i++)
				colour[i] += (int64_t)overlap(at, x, width, view.width) *
					     sums[3 * at + i];
		for (int i = 0; i < 3; i++)
			*out++ = (uint8_t)((float)(2 * colour[i] + (int64_t)width * height) *
					   share_of_part / 2);
	}
}

static int encode(const struct image *image, struct view view, jv *result, struct sbx_error *err)
{
	size_t stride = 1 + 3 * (size_t)view.width;
	SBX_FREE uint8_t *rows = sbx_alloc(stride * view.height);
	SBX_BUF png = { 0 };
	SBX_BUF text = { 0 };

	for (int y = 0; y < view.height; y++)
		if (view.width == display.width && view.height == display.height)
			row_to_rgb(image, y, rows + stride * y + 1);
		else
			shrink_row(image, view, y, rows + stride * y + 1);
	if (png_encode(rows, view, &png, err) < 0)
		return -1;
	sbx_base64_encode(&text, png.data, png.size);
	sbx_json_set(result, "imageBase64", jv_string_sized(text.data, (int)text.size));
	return 0;
}

int desktop_screenshot(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	SBX_FREE xcb_query_pointer_reply_t *pointer = ASK(query_pointer, display.root);
	SBX_FREE xcb_get_image_reply_t *reply = NULL;
	SBX_JSON place = jv_object();
	struct image image;
	struct view view;

	if (learn_format(&image, err) < 0 || capture(&image, &reply, err) < 0)
		return -1;
	view_choose(request, sbx_json_integer(request->args, "maxSize", 0));
	view = view_of(request);
	if (pointer)
		view_put_point(view, pointer->root_x, pointer->root_y, &place);
	sbx_json_replace(result,
			 SBX_OBJECT({ "mimeType", jv_string("image/png") },
				    { "width", jv_number(view.width) },
				    { "height", jv_number(view.height) },
				    { "scale", jv_number((double)view.width / display.width) },
				    { "screenWidth", jv_number(display.width) },
				    { "screenHeight", jv_number(display.height) },
				    { "pointer", sbx_json_take(&place) }));
	return encode(&image, view, result, err);
}
