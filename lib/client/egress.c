/* Egress on the command line: files of rules, the values of secrets, and what was refused. */

#include "lib/client/client.h"
#include "lib/file.h"
#include "lib/limits.h"
#include "lib/text.h"

/* "FILE:LINE" by rule. */
static jv places;

static int read_rules(const char *path, jv *rules, struct sbx_error *err)
{
	SBX_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	SBX_BUF text = { 0 };
	int number = 0;

	if (fd < 0 || sbx_fd_read(fd, &text, SBX_CONFIG_MAX) < 0)
		return sbx_fail_errno(err, "%s", path);
	if (sbx_text_of_file(&text) < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s: not UTF-8 text; save it as UTF-8",
				path);
	for (char *rest = text.data, *line;
	     (line = strsep(&rest, strchr(rest ?: "", '\n') ? "\n" : "\r"));) {
		number++;
		line[strcspn(line, "#")] = '\0';
		for (char *rule; (rule = strsep(&line, ", \t\r"));) {
			if (!*rule)
				continue;
			sbx_json_append(rules, jv_string(rule));
			sbx_json_set(&places, rule, jv_string_fmt("%s:%d", path, number));
		}
	}
	return 0;
}

/* A bare name is always a host: a file that happens to lie here must not widen anything. */
static int expand(const char *word, jv *rules, struct sbx_error *err)
{
	struct stat st;
	bool exists = !strstr(word, "://") && stat(word, &st) == 0 && S_ISREG(st.st_mode);

	if (word[0] == '@' || word[0] == '/' || sbx_after(word, "./") || sbx_after(word, "../") ||
	    (exists && strchr(word, '/')))
		return read_rules(word + (word[0] == '@'), rules, err);
	if (exists)
		sbx_usage_error(
			"%s is also a file; write ./%s for the file, or https://%s for the host",
			word, word, word);
	sbx_json_append(rules, jv_string(word));
	return 0;
}

static void take_secret_values(jv *args)
{
	jv values = jv_invalid();

	SBX_JSON_EACH(item, sbx_json_get(*args, "secrets")) {
		const char *text = sbx_json_as_text(item.value);
		SBX_FREE char *name = sbx_format("%.*s", (int)strcspn(text, "@="), text);
		const char *value = getenv(name) ?: "";

		if (!*name || text[strlen(name)] != '@')
			sbx_usage_error(
				"--secret takes NAME@HOST; the value comes from the variable NAME");
		if (!*value)
			sbx_usage_error("--secret %s: the variable is not set; export it", name);
		sbx_json_set(&values, name, sbx_word(value));
	}
	sbx_json_set(args, "secretValues", values);
}

int sbx_client_egress_args(jv *args, struct sbx_error *err)
{
	static const char *const lists[] = { "allow", "deny" };

	for (size_t i = 0; i < SBX_COUNT(lists); i++) {
		SBX_JSON rules = sbx_json_has(*args, lists[i]) ? jv_array() : jv_invalid();

		SBX_JSON_EACH(item, sbx_json_get(*args, lists[i]))
			if (expand(sbx_json_as_text(item.value), &rules, err) < 0)
				return -1;
		sbx_json_set(args, lists[i], sbx_json_take(&rules));
	}
	take_secret_values(args);
	return 0;
}

int sbx_client_place_rule(struct sbx_error *err)
{
	SBX_JSON_EACH(place, places) {
		SBX_FREE char *quoted = sbx_format("rule \"%s\"", place.key);

		if (strstr(err->message, quoted))
			return sbx_wrap(err, "%s", sbx_json_as_text(place.value));
	}
	return -1;
}

/* A rule without a port is for 80 and 443. */
static void tell(const char *target, const char *reason)
{
	const char *port = strrchr(target, ':') ?: "";
	int size = (int)strlen(target) -
		   (sbx_equal(port, ":80") || sbx_equal(port, ":443") ? (int)strlen(port) : 0);
	const char *quote = target[0] == '[' ? "'" : "";

	if (sbx_equal(reason, "private_address"))
		sbx_log("%s was refused as a private address; to allow it, add --allow-private "
			"CIDR",
			target);
	else
		sbx_log("%s was refused; to allow it, add --allow %s%.*s%s", target, quote, size,
			target, quote);
}

void sbx_client_tell_refused(const char *computer_id)
{
	SBX_JSON shown = jv_invalid();
	struct sbx_error err;

	if (sbx_client_call(sbx_call_make("egress", "show", computer_id, jv_object()), &shown,
			    &err) < 0)
		return;
	SBX_JSON_EACH(each, sbx_json_get(shown, "refused"))
		tell(sbx_json_text(each.value, "target") ?: "",
		     sbx_json_text(each.value, "reason"));
}
