/* At our start: finishes or undoes what an earlier sbx-spawn was doing, and watches the rest. */
#include "lib/file.h"
#include "spawn.h"

jv boot_name(void)
{
	static struct sbx_buf id;

	if (!id.size)
		sbx_file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &id, 64);
	return jv_string_fmt("%.8s", sbx_buf_text(&id));
}

static void stop_at_once(struct computer *computer, const char *reason)
{
	task_queue(computer, &stopping,
		   SBX_OBJECT({ "reason", sbx_json_of_text(reason) }, { "graceMs", jv_number(0) }));
}

static bool has_rebooted(const struct computer *computer)
{
	SBX_JSON boot = boot_name();
	const char *its = sbx_json_text(computer->row, "boot");

	return its && !sbx_equal(its, sbx_json_as_text(boot));
}

static void rejoin_pool(struct computer *computer)
{
	struct pool *pool =
		pool_find(computer_owner(computer), sbx_json_text(computer->row, "pool"), false);
	struct sbx_error err;

	if (pool && computer_is(computer, "idle") && watch_device(computer, &err) == 0)
		pool_join(pool, computer);
	else
		computer_discard(computer, NULL);
}

static void rejoin(struct computer *computer)
{
	struct sbx_error err;

	if (watch_device(computer, &err) < 0) {
		if (err.code == SBX_NOT_FOUND)
			watch_crashed(computer);
		else
			sbx_report(&err);
		return;
	}
	if (computer_is(computer, "paused"))
		task_queue(computer, &pausing, jv_invalid());
	watch_command(computer);
}

static void reconcile(struct computer *computer)
{
	SBX_JSON row = jv_copy(computer->row);
	const char *pending = sbx_json_text(row, "pending");
	bool starting = computer_is(computer, "starting");
	bool live = computer_is(computer, "running") || computer_is(computer, "paused");
	struct sbx_error err;

	if (sbx_json_has(row, "shape")) {
		rejoin_pool(computer);
		return;
	}
	/* Nobody was told of one that was still being made. */
	if (computer_is(computer, "destroyed") || (starting && !pending) ||
	    sbx_equal(pending, "remove") || watch_holder(computer, &err) < 0) {
		computer_discard(computer, NULL);
		return;
	}
	if (starting || computer_is(computer, "draining"))
		stop_at_once(computer, starting ? "StartFailed" : sbx_json_text(row, "reason"));
	else if (live && has_rebooted(computer))
		stop_at_once(computer, "HostRebooted");
	else if (live)
		rejoin(computer);
	else if (computer_is(computer, "crashed"))
		task_queue(computer, &tidying, jv_invalid());
	if (sbx_equal(pending, "copy"))
		task_queue(computer, &uncopying, jv_invalid());
	disk_watch(computer);
	watch_lifetime(computer);
}

int computers_reconcile(struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(registry, "SELECT * FROM computers WHERE slot IS NOT NULL ORDER BY seq",
		       SBX_NO_VALUES, &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows)
		reconcile(computer_load(jv_copy(row.value)));
	pools_tend();
	return 0;
}
