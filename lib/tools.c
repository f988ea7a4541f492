/* Look-ups in the table of tools, and sets of capabilities. */
#include "lib/tools.h"

#define COMPUTER_CAPABILITIES "browser", "cdp", "desktop", "file", "port", "shell"

const char *const sbx_capability_names[] = { COMPUTER_CAPABILITIES, NULL };
static const char *const all_names[] = { COMPUTER_CAPABILITIES, "create", "manage", "operator" };

const char *const sbx_handle_names[] = { "sessionId", "tabId", "processId", "terminalId" };
const char *const sbx_limit_names[] = { "memory", "cpus", "pids", "disk" };

const struct sbx_action *const sbx_actions[] = {
	sbx_machine_actions, sbx_computer_actions, sbx_changes_actions,
	sbx_manage_actions,  sbx_egress_actions,   sbx_image_actions,
	sbx_browser_actions, sbx_desktop_actions,  NULL,
};

unsigned sbx_capabilities_parse(jv list)
{
	unsigned capabilities = 0;

	SBX_JSON_EACH(item, list)
		for (size_t i = 0; i < SBX_COUNT(all_names); i++)
			if (sbx_equal(sbx_json_as_text(item.value), all_names[i]))
				capabilities |= 1U << i;
	return capabilities;
}

jv sbx_capabilities_list(unsigned capabilities)
{
	jv list = jv_array();

	for (size_t i = 0; i < SBX_COUNT(all_names); i++)
		if (capabilities & 1U << i)
			sbx_json_append(&list, jv_string(all_names[i]));
	return list;
}

const struct sbx_action *sbx_action_find(const char *tool, const char *action)
{
	SBX_EACH_ACTION(each)
		if (sbx_equal(each->tool, tool) && sbx_equal(each->action, action))
			return each;
	return NULL;
}
