/* Settles what a computer is to be, from its template, its image, the arguments and the ceiling. */
#include "lib/limits.h"
#include "lib/mount.h"
#include "lib/service/config.h"
#include "lib/service/images.h"
#include "spawn.h"

#define HOST_IMAGE "host"
#define NO_LIMIT 0x1p60
#define USUAL_SETUP_MS SBX_SECONDS(600)

static jv chosen(const struct order *order, const char *name)
{
	return sbx_json_get(sbx_json_has(order->args, name) ? order->args : order->template, name);
}

static int check_supported(const struct order *order, struct sbx_error *err)
{
	if (!sbx_equal(sbx_json_as_text(chosen(order, "provider")) ?: "native", "native"))
		return sbx_fail(err, SBX_UNSUPPORTED, "this release has only --provider native");
	if (!sbx_equal(sbx_json_text(order->args, "egress") ?: "direct", "direct"))
		return sbx_fail(err, SBX_UNSUPPORTED, "this release has only --egress direct");
	if (jv_is_valid(chosen(order, "runtime")))
		return sbx_fail(err, SBX_UNSUPPORTED, "the native provider has no --runtime");
	return 0;
}

/* A template's image is the operator's, whoever uses the template. */
static int find_image(struct order *order, jv *image, struct sbx_error *err)
{
	const char *name = sbx_json_as_text(chosen(order, "image")) ?: HOST_IMAGE;
	bool own = !sbx_equal(name, sbx_json_text(order->template, "image"));
	jv caller = own ? order->caller : jv_invalid();

	if (sbx_equal(name, HOST_IMAGE)) {
		*image = SBX_OBJECT({ "name", jv_string(name) }, { "host", jv_true() });
		return 0;
	}
	order->lock_fd = sbx_images_lock(false, err);
	if (order->lock_fd >= 0 && sbx_image_find(caller, name, image, err) == 0)
		return 0;
	if (err->code != SBX_NOT_FOUND || sbx_uuid_valid(name))
		return -1;
	/* A registry is a host of the token's own choosing. */
	if (own && sbx_json_has(caller, "ceiling") &&
	    !sbx_json_flag(sbx_json_get(caller, "ceiling"), "manage"))
		return sbx_fail(err, SBX_NOT_FOUND,
				"there is no image %s, and this token may not pull", name);
	if (own && sbx_json_is(sbx_json_get(order->args, "pull"), JV_KIND_FALSE))
		snprintf(err->state, sizeof(err->state), SBX_STATE_UNPULLED);
	else
		order->wanted =
			SBX_OBJECT({ "op", jv_string("pull") }, { "reference", jv_string(name) },
				   { "caller", jv_copy(caller) });
	return -1;
}

static jv plan_env(const struct order *order, jv image)
{
	jv env = jv_object();

	SBX_JSON_EACH(item, sbx_json_get(sbx_json_get(image, "config"), "Env")) {
		SBX_FREE char *name = sbx_strdup(sbx_json_as_text(item.value) ?: "");
		char *value = strchr(name, '=');

		if (value && value != name) {
			*value++ = '\0';
			sbx_json_set(&env, name, jv_string(value));
		}
	}
	sbx_json_merge(&env, sbx_json_get(order->template, "env"));
	sbx_json_merge(&env, sbx_json_get(order->args, "env"));
	SBX_JSON_EACH(secret, sbx_json_get(order->args, "secretValues"))
		sbx_json_set(&env, secret.key, jv_invalid());
	return env;
}

/* Only a template's own limits may go unenforced, and only if it says so. */
static void plan_limits(jv *plan, const struct order *order)
{
	jv limits = sbx_json_copy(order->template, "limits"), required = jv_array();

	for (size_t i = 0; i < SBX_COUNT(sbx_limit_names); i++) {
		const char *name = sbx_limit_names[i];

		if (sbx_json_has(order->args, name))
			sbx_json_set(&limits, name, sbx_json_copy(order->args, name));
		if (sbx_json_has(order->args, name) ||
		    sbx_json_has(sbx_json_get(order->template, "required"), name))
			sbx_json_append(&required, jv_string(name));
	}
	sbx_json_set(plan, "limits", limits);
	sbx_json_set(plan, "required", required);
}

void order_narrow(jv *plan, jv ceiling)
{
	jv limits = sbx_json_copy(*plan, "limits"), required = sbx_json_copy(*plan, "required");
	unsigned capabilities = sbx_capabilities_parse(sbx_json_get(*plan, "capabilities"));

	for (size_t i = 0; i < SBX_COUNT(sbx_limit_names); i++) {
		const char *name = sbx_limit_names[i];
		double most = sbx_json_as_number(sbx_json_get(ceiling, name), NO_LIMIT);

		if (most < sbx_json_as_number(sbx_json_get(limits, name), NO_LIMIT))
			sbx_json_set(&limits, name, jv_number(most));
		if (most < NO_LIMIT && !sbx_json_contains(required, name))
			sbx_json_append(&required, jv_string(name));
	}
	if (sbx_json_has(ceiling, "capabilities"))
		capabilities &= sbx_capabilities_parse(sbx_json_get(ceiling, "capabilities"));
	sbx_json_set(plan, "capabilities", sbx_capabilities_list(capabilities));
	sbx_json_set(plan, "limits", limits);
	sbx_json_set(plan, "required", required);
}

static int add_mounts(jv *plan, const char *list, jv words, jv *targets, struct sbx_error *err)
{
	bool of_host = sbx_equal(list, "mounts");

	SBX_JSON_EACH(word, words) {
		SBX_JSON mount = jv_invalid();
		jv all;

		if ((of_host ? sbx_mount_parse : sbx_volume_parse)(sbx_json_as_text(word.value),
								   &mount, err) < 0)
			return -1;

		const char *target = sbx_json_text(mount, "target");
		jv taken = sbx_json_get(*targets, target);

		if (of_host && sbx_json_text(mount, "source")[0] != '/')
			return sbx_fail(err, SBX_INVALID_REQUEST,
					"in a call, a mount's source must be a real path");
		if (jv_is_valid(taken) && jv_equal(jv_copy(taken), jv_copy(mount)))
			continue;
		if (jv_is_valid(taken))
			return sbx_fail(err, SBX_INVALID_REQUEST,
					"two things are to be mounted at %s", target);
		if (sbx_json_size(sbx_json_get(*plan, list)) == SBX_MOUNTS_MAX)
			return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a computer has at most %d %s",
					SBX_MOUNTS_MAX, list);
		sbx_json_set(targets, target, jv_copy(mount));
		all = sbx_json_copy(*plan, list);
		sbx_json_append(&all, jv_copy(mount));
		sbx_json_set(plan, list, all);
	}
	return 0;
}

/* A token's own come with it, unless it names some of them. */
static int plan_mounts(jv *plan, const struct order *order, struct sbx_error *err)
{
	jv ceiling = sbx_json_get(order->caller, "ceiling");
	SBX_JSON targets = jv_invalid();

	if (add_mounts(plan, "volumes", sbx_json_get(order->template, "volumes"), &targets, err) <
	    0)
		return -1;
	for (const char *const *list = SBX_CHOICES("volumes", "mounts"); *list; list++)
		if (add_mounts(
			    plan, *list,
			    sbx_json_get(sbx_json_has(order->args, *list) ? order->args : ceiling,
					 *list),
			    &targets, err) < 0)
			return -1;
	if (sbx_json_has(*plan, "mounts"))
		sbx_json_set(plan, "user", sbx_json_copy(order->caller, "user"));
	if (sbx_json_has(*plan, "volumes"))
		sbx_json_set(plan, "account", jv_string(order->account));
	return 0;
}

static int plan_life(jv *life, const struct order *order, struct sbx_error *err)
{
	SBX_JSON usual = lifetime_of_template(order->template);

	if (lifetime_change(life, usual, err) < 0 || lifetime_change(life, order->args, err) < 0)
		return -1;
	if (sbx_json_size(usual) > sbx_json_has(usual, "command") &&
	    jv_is_valid(sbx_tied_templates(order->caller)))
		sbx_json_set(life, "tied", jv_true());
	return 0;
}

int order_settle(struct order *order, struct sbx_error *err)
{
	SBX_JSON warning = jv_invalid();
	SBX_JSON image = jv_invalid();
	SBX_JSON plan = jv_invalid();
	SBX_JSON life = jv_invalid();
	jv labels = jv_object();

	order->row = SBX_OBJECT({ "provider", jv_string("native") },
				{ "owner", jv_string(order->account) },
				{ "template", jv_string(order->template_name) });
	if (template_find(order->template_name, &order->template, &warning, err) < 0 ||
	    check_supported(order, err) < 0 || bounds_check(order, err) < 0 ||
	    plan_mounts(&plan, order, err) < 0 || plan_life(&life, order, err) < 0 ||
	    find_image(order, &image, err) < 0) {
		jv_free(labels);
		return -1;
	}
	sbx_json_set(&plan, "capabilities", jv_copy(chosen(order, "capabilities")));
	sbx_json_set(&plan, "env", plan_env(order, image));
	sbx_json_set(&plan, "layers", sbx_json_copy(image, "layers"));
	sbx_json_set(&plan, "config", sbx_json_copy(image, "config"));
	sbx_json_set(&plan, "foreign", sbx_json_of_flag(!sbx_json_flag(image, "host")));
	sbx_json_set(&plan, "volatile", sbx_json_of_flag(sbx_json_flag(order->args, "ephemeral")));
	sbx_json_set(&plan, "tied",
		     sbx_json_of_flag(jv_is_valid(sbx_tied_templates(order->caller))));
	plan_limits(&plan, order);
	order_narrow(&plan, sbx_json_get(order->caller, "ceiling"));
	sbx_json_merge(&labels, sbx_json_get(order->args, "labels"));
	sbx_json_merge(&labels, sbx_json_get(order->template, "labels"));
	order->errand = SBX_OBJECT(
		{ "opening", egress_opening(order->template, order->args) },
		{ "setup", sbx_json_copy(order->template, "setup") },
		{ "setupTimeoutMs", sbx_json_of_integer(sbx_json_integer(
					    order->template, "setupTimeout", USUAL_SETUP_MS)) },
		{ "warning", sbx_json_take(&warning) });
	sbx_json_set(&order->row, "opened", row_of_flag(sbx_json_has(order->errand, "opening")));
	sbx_json_set(&order->row, "image", sbx_json_copy(image, "name"));
	sbx_json_set(&order->row, "capabilities", sbx_json_copy(plan, "capabilities"));
	sbx_json_set(&order->row, "labels", labels);
	sbx_json_set(&order->row, "life", sbx_json_take(&life));
	sbx_json_set(&order->row, "plan", sbx_json_take(&plan));
	return 0;
}

void order_free(struct order *order)
{
	jv_free(order->template);
	jv_free(order->row);
	jv_free(order->errand);
	jv_free(order->wanted);
	sbx_fd_close(&order->lock_fd);
}
