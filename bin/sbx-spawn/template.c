/* Templates: the operator's files in etc/templates, and those that are built in. */
#include <dirent.h>
#include <fnmatch.h>
#include <sys/inotify.h>

#include "lib/paths.h"
#include "lib/service/config.h"
#include "spawn.h"

/* clang-format off */
static const struct {
	const char *name, *text;
} built_ins[] = {
	{ "default",
#include "default-template.h"
	},
	{ "browser",
#include "browser-template.h"
	},
	{ "desktop",
#include "desktop-template.h"
	},
};

static const struct sbx_param schema[] = {
	{ "description", SBX_STRING },
	{ "provider", SBX_CHOICE, .choices = SBX_PROVIDERS },
	{ "runtime", SBX_NAME },
	{ "image", SBX_STRING, .max = 512 },
	SBX_PARAM_CAPABILITIES(NULL),
	SBX_PARAM_ALLOW(NULL),
	SBX_PARAM_ALLOW_PRIVATE,
	{ "env", SBX_ENV, .shape = SBX_MAP },
	{ "envVarsInjectionPolicy", SBX_CHOICE,
	  .choices = SBX_CHOICES("Allowed", "Overrides", "Disallowed") },
	{ "labels", SBX_STRING, .shape = SBX_MAP, .max = 256 },
	SBX_PARAM_VOLUMES,
	{ "setup", SBX_STRING },
	{ "setupTimeout", SBX_DURATION, .min = 1, .max = SBX_DAYS(1) },
	{ "command", SBX_STRING },
	{ "ttl", SBX_DURATION, .min = 1, .max = SBX_DAYS(36500) },
	{ "idleTimeout", SBX_DURATION, .max = SBX_DAYS(36500) },
	SBX_PARAM_EXPIRY,
	{ "limits", SBX_RECORD, .members = SBX_PARAMS(SBX_PARAM_LIMITS) },
	{ "limitsWherePossible", SBX_BOOL },
	{ 0 },
};
/* clang-format on */

struct known {
	SLIST_ENTRY(known) link;
	struct sbx_config config;
};

static SLIST_HEAD(, known) templates;

/* Only a file that exists is remembered, so that callers cannot fill our memory with names. */
static struct sbx_config *config_at(const char *path)
{
	struct known *template;

	SLIST_FOREACH(template, &templates, link)
		if (sbx_equal(template->config.path, path))
			return &template->config;
	if (access(path, F_OK) < 0 && errno == ENOENT)
		return NULL;
	template = SBX_NEW(struct known);
	template->config = (struct sbx_config){ .path = sbx_strdup(path), .schema = schema };
	SLIST_INSERT_HEAD(&templates, template, link);
	return &template->config;
}

/* What a template leaves out is the built-in one's. Its own limits are "required" unless waived. */
static int complete(jv own, jv *template, struct sbx_error *err)
{
	static jv built_in;
	jv limits, completed;

	if (!jv_is_valid(built_in) && sbx_config_parse("the built-in template", built_ins[0].text,
						       schema, &built_in, err) < 0)
		return -1;
	limits = sbx_json_copy(built_in, "limits");
	sbx_json_merge(&limits, sbx_json_get(own, "limits"));
	completed = jv_copy(built_in);
	sbx_json_merge(&completed, own);
	sbx_json_set(&completed, "limits", limits);
	if (!sbx_json_flag(own, "limitsWherePossible"))
		sbx_json_set(&completed, "required", sbx_json_copy(own, "limits"));
	*template = completed;
	return 0;
}

int template_find(const char *name, jv *template, jv *warning, struct sbx_error *err)
{
	SBX_FREE char *path = sbx_format("%s/templates/%s.json", sbx_paths.etc, name);
	struct sbx_config *config = config_at(path);

	if (config && sbx_config_refresh(config, err) < 0) {
		if (!jv_is_valid(config->value))
			return -1;
		*warning = jv_string_fmt("%s; the last good template stays in force", err->message);
	}
	if (config && jv_is_valid(config->value))
		return complete(config->value, template, err);
	if (sbx_equal(name, built_ins[0].name))
		return complete(jv_invalid(), template, err);
	for (size_t i = 1; i < SBX_COUNT(built_ins); i++) {
		SBX_JSON own = jv_invalid();

		if (sbx_equal(name, built_ins[i].name))
			return sbx_config_parse(name, built_ins[i].text, schema, &own, err) < 0
				       ? -1
				       : complete(own, template, err);
	}
	return sbx_fail(err, SBX_NOT_FOUND, "there is no template %s: no file %s", name, path);
}

int templates_check(struct sbx_error *err)
{
	SBX_FREE char *folder = sbx_format("%s/templates", sbx_paths.etc);
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, alphasort), status = 0;

	for (int i = 0; i < count; i++) {
		SBX_FREE char *path = sbx_format("%s/%s", folder, entries[i]->d_name);
		struct sbx_config *config =
			fnmatch("*.json", entries[i]->d_name, FNM_PERIOD) ? NULL : config_at(path);

		if (config && status == 0)
			status = sbx_config_refresh(config, err);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return status;
}

static void on_changed(void *data, int events)
{
	const struct sbx_watch *watch = data;

	(void)events;
	if (read(watch->fd, sbx_scratch, sizeof(sbx_scratch)) > 0)
		pools_tend();
}

/* Without this, as where the folder comes later, pools still hear at each claim and listing. */
void templates_watch(void)
{
	static struct sbx_watch watch;
	SBX_FREE char *folder = sbx_format("%s/templates", sbx_paths.etc);
	int fd = watch.open ? watch.fd : inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	if (fd < 0)
		return;
	inotify_add_watch(fd, folder, IN_CLOSE_WRITE | IN_MOVED_TO);
	if (watch.open)
		return;
	sbx_watch_open(&watch, fd, on_changed, &watch);
	sbx_watch_set(&watch, SBX_READABLE);
}
