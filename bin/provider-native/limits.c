/* Which of a computer's limits hold, and by what; and new limits for one that runs. */
#include <inttypes.h>
#include <sched.h>
#include <sys/mount.h>

#include "lib/tools.h"
#include "native.h"

int limits_account(struct sandbox *sandbox, jv *result, struct sbx_error *err)
{
	SBX_JSON enforced = jv_object();
	SBX_JSON unenforced = jv_object();
	/* These two hold even without a cgroup. */
	unsigned held = sandbox->cgroups.enforced | LIMIT_PIDS | LIMIT_DISK;

	if (sbx_json_has(sandbox->limits, "pids") && !(sandbox->cgroups.enforced & LIMIT_PIDS))
		sandbox->processes = sbx_json_integer(sandbox->limits, "pids", 0) + 1;
	for (size_t i = 0; i < SBX_COUNT(sbx_limit_names); i++) {
		const char *name = sbx_limit_names[i];
		SBX_FREE char *why = sbx_format("sbx was not started in a cgroup whose %s "
						"controller it may use; see LIMITS in sbx-spawn(1)",
						hierarchy_controller(1U << i));

		if (!sbx_json_has(sandbox->limits, name))
			continue;
		if (held & 1U << i)
			sbx_json_set(&enforced, name, sbx_json_copy(sandbox->limits, name));
		else if (sbx_json_contains(sbx_json_get(sandbox->plan, "required"), name))
			return sbx_fail(err, SBX_UNSUPPORTED, "the %s limit cannot be enforced: %s",
					name, why);
		else
			sbx_json_set(&unenforced, name, jv_string(why));
	}
	sbx_json_set(result, "limits", jv_copy(enforced));
	sbx_json_set(result, "limitsUnenforced", jv_copy(unenforced));
	sbx_json_set(result, "diskMeasured",
		     sbx_json_of_flag(sbx_json_has(enforced, "disk") && !sbx_ids_apart()));
	return 0;
}

/* nproc, make -j and most runtimes count these. Neighbours in slots get different ones. */
int limits_choose_processors(const struct sandbox *sandbox, pid_t init, struct sbx_error *err)
{
	double wanted = sbx_json_as_number(sbx_json_get(sandbox->limits, "cpus"), 0);
	int count = (int)wanted + (wanted > (int)wanted);
	cpu_set_t ours, chosen;

	if (!count || !(sandbox->cgroups.enforced & LIMIT_CPUS))
		return 0;
	if (sched_getaffinity(0, sizeof(ours), &ours) < 0)
		return sbx_fail_errno(err, "count the processors");
	CPU_ZERO(&chosen);

	int total = CPU_COUNT(&ours);
	int turn = (int)(sbx_json_integer(sandbox->plan, "slot", 0) * count % total);

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &ours) && turn++ % total < count)
			CPU_SET(cpu, &chosen);
	return sched_setaffinity(init, sizeof(chosen), &chosen) < 0
		       ? sbx_fail_errno(err, "choose the computer's processors")
		       : 0;
}

/* Half of the memory, so that filling it leaves room to clean up. */
char *limits_shm_size(jv limits)
{
	return sbx_format("size=%" PRId64, sbx_json_integer(limits, "memory", SBX_GIB(2)) / 2);
}

int sandbox_limit(jv request, jv *result, struct sbx_error *err)
{
	struct sandbox sandbox = { .plan = request, .limits = sbx_json_get(request, "limits") };
	SBX_FREE char *shm = limits_shm_size(sandbox.limits);
	RECORD(record);

	if (record_read(request, &record, err) < 0)
		return -1;
	if (!record.init)
		return sbx_fail(err, SBX_NOT_FOUND, "the computer is not running");
	if (cgroups_change(record.id, sandbox.limits, &sandbox.cgroups, err) < 0 ||
	    limits_account(&sandbox, result, err) < 0 ||
	    limits_choose_processors(&sandbox, record.init, err) < 0)
		return -1;
	if (sandbox.processes)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"without a cgroup, limits are fixed at the start");
	/* Last: from here on every path is the computer's. */
	if (setns(record.init_fd, CLONE_NEWNS) < 0 ||
	    mount(NULL, "/dev/shm", NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV, shm) < 0)
		return sbx_fail_errno(err, "resize /dev/shm");
	return 0;
}
