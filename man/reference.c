/* Prints the table of tools as scdoc, for sbx-protocol(7). Trusts the table. */

#include <stdio.h>
#include <string.h>

#include "lib/tools.h"

static const char *const type_names[SBX_ANY + 1] = {
	[SBX_STRING] = "string", [SBX_PATH] = "path",	    [SBX_URL] = "URL",
	[SBX_NAME] = "name",	 [SBX_TEXT] = "text",	    [SBX_CHOICE] = "choice",
	[SBX_BOOL] = "flag",	 [SBX_INTEGER] = "integer", [SBX_NUMBER] = "number",
	[SBX_BYTES] = "size",	 [SBX_MS] = "duration",	    [SBX_DURATION] = "duration",
	[SBX_ENV] = "string",	 [SBX_RECORD] = "object",   [SBX_ANY] = "any",
};

static void print_plain(const char *text)
{
	for (; *text; text++)
		printf(strchr("\\*_", *text) ? "\\%c" : "%c", *text);
}

static void print_param(const struct sbx_param *param)
{
	static const char *const shapes[] = {
		[SBX_ONE] = "", [SBX_LIST] = "list of ", [SBX_MAP] = "map of "
	};

	printf("\t- *%s* (%s%s", param->name, shapes[param->shape], type_names[param->type]);
	for (const char *const *choice = param->choices; choice && *choice; choice++)
		printf("%s%s", choice == param->choices ? ": " : ", ", *choice);
	if (param->min != 0)
		printf("; from %.15g", param->min);
	if (param->max != 0)
		printf("%s to %.15g%s", param->min != 0 ? "" : "; up", param->max,
		       param->type == SBX_STRING ? " bytes" : "");
	if (param->required)
		printf("; required");
	if (param->audited)
		printf(param->type == SBX_ENV ? "; names recorded" : "; recorded");
	printf("). ");
	print_plain(param->help);
	putchar('\n');
}

static void print_needs(const struct sbx_action *action)
{
	SBX_JSON capabilities = sbx_capabilities_list(action->needs);

	if (sbx_json_size(capabilities)) {
		SBX_JSON_EACH(each, capabilities)
			printf("%s *%s*", each.position ? " and" : " Needs",
			       sbx_json_as_text(each.value));
		putchar('.');
	}
	if (sbx_action_targeted(action)) {
		printf(" Takes *computerId*");
		for (size_t i = 0; i < SBX_COUNT(sbx_handle_names); i++)
			if (action->handles & 1U << i)
				printf(", *%s*", sbx_handle_names[i]);
		putchar('.');
	}
}

static void print_action(const struct sbx_action *action)
{
	printf("\n*%s.%s*\n\t", action->tool, action->action);
	print_plain(action->help);
	print_needs(action);
	printf("%s%s%s\n", action->streams ? " Streams." : "", action->frugal ? " Frugal." : "",
	       action->rescue ? " Rescue." : "");
	if (action->params)
		putchar('\n');
	for (const struct sbx_param *param = action->params; param && param->name; param++)
		print_param(param);
	if (action->gives) {
		printf("\n\tResult: ");
		print_plain(action->gives);
		puts(".");
	}
}

int main(void)
{
	const char *tool = NULL;

	SBX_EACH_ACTION(each) {
		if (!sbx_equal(tool, each->tool))
			printf("\n## The tool %s\n", each->tool);
		tool = each->tool;
		print_action(each);
	}
	return fflush(stdout) != 0 || ferror(stdout);
}
