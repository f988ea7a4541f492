/* The newest of what a tab has logged or thrown, and of what Chromium has said about it. */
#include "bin/sbx-browser/browser.h"

#define ENTRIES_MAX 200
#define TEXT_MAX 2048

/* Consumes the text. */
static void record(struct tab *tab, const char *level, jv text)
{
	SBX_JSON whole = text;

	/* A copy, since a slice would keep what it leaves out. */
	if (sbx_json_size(tab->console) >= ENTRIES_MAX) {
		jv kept = jv_array_sized(ENTRIES_MAX);

		SBX_JSON_EACH(entry, tab->console)
			if (entry.position)
				sbx_json_append(&kept, jv_copy(entry.value));
		sbx_json_replace(&tab->console, kept);
		tab->console_dropped++;
	}
	sbx_json_append(&tab->console, SBX_OBJECT({ "level", jv_string(level ?: "log") },
						  { "text", text_clipped(whole, TEXT_MAX) }));
}

static void add_text(struct sbx_buf *out, jv text)
{
	SBX_JSON clipped = text_clipped(text, TEXT_MAX);

	sbx_buf_add_text(out, sbx_json_as_text(clipped));
}

static void add_preview(struct sbx_buf *out, jv preview, bool array)
{
	sbx_buf_add_text(out, array ? "[" : "{");
	SBX_JSON_EACH(property, sbx_json_get(preview, "properties")) {
		sbx_buf_add_text(out, property.position ? ", " : "");
		if (!array) {
			add_text(out, sbx_json_get(property.value, "name"));
			sbx_buf_add_text(out, ": ");
		}
		add_text(out, sbx_json_get(property.value, "value"));
	}
	sbx_buf_add_text(out, sbx_json_flag(preview, "overflow") ? ", …" : "");
	sbx_buf_add_text(out, array ? "]" : "}");
}

/* A Runtime.RemoteObject, much as a console shows it. */
static void add_object(struct sbx_buf *out, jv object)
{
	const char *subtype = sbx_json_text(object, "subtype");
	jv value = sbx_json_get(object, "value");

	if (sbx_json_as_text(value))
		add_text(out, value);
	else if (jv_is_valid(value))
		sbx_json_print(out, value);
	else if (sbx_json_has(object, "preview") && (!subtype || sbx_equal(subtype, "array")))
		add_preview(out, sbx_json_get(object, "preview"), subtype);
	else if (sbx_json_has(object, "description"))
		add_text(out, sbx_json_get(object, "description"));
	else
		sbx_buf_add_text(out, subtype ?: "undefined");
}

jv exception_text(jv details)
{
	SBX_BUF text = { 0 };

	sbx_buf_add_text(&text, "Uncaught ");
	if (sbx_json_has(details, "exception"))
		add_object(&text, sbx_json_get(details, "exception"));
	else
		add_text(&text, sbx_json_get(details, "text"));
	return jv_string(sbx_buf_text(&text));
}

void on_console_call(const struct event *event)
{
	SBX_BUF text = { 0 };

	SBX_JSON_EACH(argument, sbx_json_get(event->params, "args")) {
		if (text.size > TEXT_MAX)
			break;
		sbx_buf_add_text(&text, argument.position ? " " : "");
		add_object(&text, argument.value);
	}
	record(event->tab, sbx_json_text(event->params, "type"), jv_string(sbx_buf_text(&text)));
}

void on_exception(const struct event *event)
{
	record(event->tab, "error",
	       exception_text(sbx_json_get(event->params, "exceptionDetails")));
}

void on_log_entry(const struct event *event)
{
	jv entry = sbx_json_get(event->params, "entry");
	const char *url = sbx_json_text(entry, "url");

	record(event->tab, sbx_json_text(entry, "level"),
	       jv_string_fmt("%s%s%s", sbx_json_text(entry, "text") ?: "", url ? " " : "",
			     url ?: ""));
}

int browser_console(struct sbx_request *request, struct sbx_error *err)
{
	struct tab *tab = tab_of_request(request, err);
	jv result;

	if (!tab)
		return -1;
	result = SBX_OBJECT({ "messages", jv_copy(tab->console) },
			    { "dropped", sbx_json_of_integer(tab->console_dropped) });
	if (sbx_json_flag(request->args, "clear")) {
		sbx_json_replace(&tab->console, jv_array());
		tab->console_dropped = 0;
	}
	return sbx_reply(request, result);
}
