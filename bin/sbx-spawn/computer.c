/* The computers that we hold in memory. Each change to one is in the database before it is made. */
#include "spawn.h"

struct computers computers;

static struct sbx_buf slots_taken;

struct computer *computer_load(jv row)
{
	struct computer *computer = SBX_NEW(struct computer);

	computer->row = row;
	computer->slot = (int)sbx_json_integer(row, "slot", 0);
	while (slots_taken.size <= (size_t)computer->slot)
		sbx_buf_add(&slots_taken, "", 1);
	slots_taken.data[computer->slot] = 1;
	snprintf(computer->id, sizeof(computer->id), "%s", sbx_json_text(row, "computerId") ?: "");
	computer->provider = sbx_strdup(sbx_json_text(row, "provider") ?: "");
	STAILQ_INIT(&computer->tasks);
	LIST_INSERT_HEAD(&computers, computer, link);
	return computer;
}

struct computer *computer_new(jv row, struct sbx_error *err)
{
	SBX_JSON identity = jv_invalid();
	struct computer *computer;
	jv plan = sbx_json_copy(row, "plan"), whole = jv_copy(row);
	char id[SBX_UUID_SIZE];

	sbx_uuid_make(id);
	identity = SBX_OBJECT({ "computerId", jv_string(id) },
			      { "slot", jv_number((double)strlen(sbx_buf_text(&slots_taken))) });
	sbx_json_merge(&plan, identity);
	sbx_json_merge(&whole, identity);
	sbx_json_set(&whole, "plan", plan);
	computer = computer_load(whole);
	if (volumes_enter(plan, err) == 0 &&
	    computer_become(computer, "starting", "Starting",
			    SBX_OBJECT({ "createdAt", sbx_json_of_integer(sbx_time_ms()) }),
			    err) == 0)
		return computer;
	computer_free(computer);
	return NULL;
}

struct computer *computer_find(const char *id)
{
	struct computer *computer;

	LIST_FOREACH(computer, &computers, link)
		if (sbx_equal(computer->id, id))
			break;
	return computer;
}

struct computer *computer_of(const struct sbx_request *request, struct sbx_error *err)
{
	const char *id = sbx_json_text(request->call, "computerId");
	struct computer *computer = computer_find(id);

	if (!computer || computer_is(computer, "destroyed"))
		sbx_error_set(err, SBX_COMPUTER_DESTROYED, "computer %s has been removed", id);
	else if (computer->pool)
		sbx_error_set(err, SBX_CONFLICT, "computer %s waits in a pool", id);
	else
		return computer;
	return NULL;
}

void computer_free(struct computer *computer)
{
	sbx_timer_stop(&computer->retry);
	sbx_timer_stop(&computer->expiry);
	LIST_REMOVE(computer, link);
	slots_taken.data[computer->slot] = 0;
	jv_free(computer->row);
	free(computer->provider);
	free(computer);
}

bool computer_is(const struct computer *computer, const char *state)
{
	return sbx_equal(sbx_json_text(computer->row, "state"), state);
}

const char *computer_owner(const struct computer *computer)
{
	return sbx_json_text(computer->row, "owner") ?: "";
}

jv computer_planned(const struct computer *computer, const char *member)
{
	return sbx_json_get(sbx_json_get(computer->row, "plan"), member);
}

int computer_save(struct computer *computer, jv changes, struct sbx_error *err)
{
	SBX_JSON given = changes;
	SBX_JSON row = jv_copy(computer->row);
	bool eventful = sbx_json_has(changes, "state");

	sbx_json_merge(&row, given);
	if (eventful)
		conditions_update(&row);
	if (registry_write(row, err) < 0)
		return -1;
	sbx_json_replace(&computer->row, sbx_json_take(&row));
	if (eventful)
		events_tell(computer->row);
	return 0;
}

int computer_become(struct computer *computer, const char *state, const char *reason, jv changes,
		    struct sbx_error *err)
{
	sbx_json_set(&changes, "state", jv_string(state));
	sbx_json_set(&changes, "reason", jv_string(reason));
	return computer_save(computer, changes, err);
}
