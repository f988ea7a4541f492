/* Turns a command line into checked JSON. Trusts the tables and not the words. */
#include "lib/options.h"

#include <getopt.h>
#include <signal.h>
#include <stdarg.h>

#include "lib/file.h"
#include "lib/text.h"
#include "lib/tools.h"

#define OPTIONS_MAX 48
#define FIRST_CODE 256

static const struct sbx_param common[] = {
	{ "help", SBX_BOOL, "Print this help.", .option = "help", .letter = 'h' },
	{ "version", SBX_BOOL, "Print the version.", .option = "version" },
	{ 0 },
};

struct parser {
	const struct sbx_param *params[OPTIONS_MAX];
	/* The first of the params belong to the action, the others to the command. */
	size_t count, action_count;
	struct option long_options[OPTIONS_MAX + 1];
	char letters[2 * OPTIONS_MAX + 3];
};

void sbx_usage_error(const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	sbx_log("%s; see --help (%s)", message, sbx_code_name(SBX_INVALID_REQUEST));
	exit(2);
}

jv sbx_word(const char *word)
{
	if (sbx_utf8_span(word, strlen(word)) < strlen(word))
		sbx_usage_error("an argument is not UTF-8");
	return jv_string(word);
}

static void parser_add(struct parser *parser, const struct sbx_param *params, const char *without)
{
	for (const struct sbx_param *param = params; param && param->name; param++) {
		char *letter = strchr(parser->letters, '\0');

		if (!param->option || sbx_equal(param->name, without))
			continue;
		parser->long_options[parser->count] =
			(struct option){ param->option, param->type != SBX_BOOL, NULL,
					 param->letter ?: FIRST_CODE + (int)parser->count };
		parser->params[parser->count++] = param;
		letter[0] = param->letter;
		letter[1] = param->letter && param->type != SBX_BOOL ? ':' : '\0';
	}
}

static void parser_init(struct parser *parser, const struct sbx_command *command)
{
	const struct sbx_action *action = sbx_action_find(command->tool, command->action);

	*parser = (struct parser){ .letters = "-:" };
	parser_add(parser, action ? action->params : NULL, command->without);
	parser->action_count = parser->count;
	parser_add(parser, command->options, NULL);
}

static void print_help(const struct sbx_command *command)
{
	struct parser parser;

	parser_init(&parser, command);
	printf("usage: %s%s%s%s%s%s\n    %s\n", program_invocation_short_name,
	       command->name ? " " : "", command->name ?: "", parser.count ? " [OPTION]..." : "",
	       command->operands ? " " : "", command->operands ?: "", command->help);
	for (size_t i = 0; i < parser.count; i++) {
		const struct sbx_param *param = parser.params[i];
		SBX_FREE char *form = sbx_format("%c%c%c --%s %s", param->letter ? '-' : ' ',
						 param->letter ?: ' ', param->letter ? ',' : ' ',
						 param->option, param->value ?: "");

		printf("    %-26s %s\n", form, param->help);
	}
	putchar('\n');
}

static _Noreturn void inform(const char *what, const struct sbx_command *commands, bool all)
{
	if (sbx_equal(what, "version")) {
		printf("%s %s\n", program_invocation_short_name, PACKAGE_VERSION);
		exit(0);
	}
	for (const struct sbx_command *each = commands; each->help; each++)
		if (each->run && (all || each == commands))
			print_help(each);
	printf("See \"man %s\" and \"man sbx\".\n", program_invocation_short_name);
	exit(0);
}

static jv item_value(const struct sbx_param *param, const char *text)
{
	char *end;
	double number = strtod(text, &end);

	if ((param->type == SBX_INTEGER || param->type == SBX_NUMBER) && end != text && !*end)
		return jv_number(number);
	return sbx_word(text);
}

static void add_item(const struct sbx_param *param, jv *items, const char *text)
{
	SBX_FREE char *key = sbx_format("%.*s", (int)strcspn(text, "="), text);
	const char *value = text[strlen(key)] ? text + strlen(key) + 1 : NULL;

	if (param->shape == SBX_LIST) {
		sbx_json_append(items, item_value(param, text));
		return;
	}
	if (!value && param->type == SBX_ENV)
		value = getenv(key);
	if (!value)
		sbx_usage_error("--%s %s has no value; write %s", param->option, key, param->value);
	jv_free(sbx_word(key));
	sbx_json_set(items, key, item_value(param, value));
}

/* Lists add up, and are split at commas; a variable's value may hold commas of its own. */
static jv list_value(const struct sbx_param *param, jv so_far, const char *text)
{
	SBX_FREE char *copy = sbx_strdup(text);
	jv items = jv_is_valid(so_far)	      ? jv_copy(so_far)
		   : param->shape == SBX_LIST ? jv_array()
					      : jv_object();

	if (param->type == SBX_ENV) {
		add_item(param, &items, text);
		return items;
	}
	for (char *rest = copy; rest;) {
		SBX_FREE char *item = sbx_text_trimmed(strsep(&rest, ","));

		if (*item)
			add_item(param, &items, item);
	}
	return items;
}

static void take_option(const struct sbx_param *param, const char *text, jv *into)
{
	SBX_JSON value = param->type == SBX_BOOL ? jv_true()
			 : param->shape == SBX_ONE
				 ? item_value(param, text)
				 : list_value(param, sbx_json_get(*into, param->name), text);
	SBX_FREE char *spelling = sbx_format("--%s", param->option);
	struct sbx_param as_option = *param;
	struct sbx_error err;
	jv clean;

	as_option.name = spelling;
	if (sbx_param_check(&as_option, value, &clean, &err) < 0)
		sbx_usage_error("%s", err.message);
	sbx_json_set(into, param->name, clean);
}

static _Noreturn void refuse_option(const struct parser *parser, int code, const char *word)
{
	struct sbx_nearest nearest = { .wrong = word + strspn(word, "-") };
	struct sbx_error err;

	if (code == ':')
		sbx_usage_error("%s needs a value", word);
	if (optopt && optopt < FIRST_CODE)
		sbx_usage_error("unknown option -%c", optopt);
	for (size_t i = 0; i < parser->count; i++)
		sbx_nearest_offer(&nearest, parser->params[i]->option);
	sbx_nearest_explain(&nearest, "option", &err);
	sbx_usage_error("%s", err.message);
}

static void parse(const struct sbx_command *commands, const struct sbx_command *command, int argc,
		  char **argv, struct sbx_invocation *into)
{
	struct parser parser;

	parser_init(&parser, command);
	parser_add(&parser, common, NULL);
	while (!command->command_at || into->count < command->command_at) {
		int code = getopt_long(argc, argv, parser.letters, parser.long_options, NULL);
		size_t i = 0;

		if (code == -1)
			break;
		if (code == 1) {
			into->operands[into->count++] = optarg;
			continue;
		}
		while (i < parser.count && parser.long_options[i].val != code)
			i++;
		if (i == parser.count)
			refuse_option(&parser, code, argv[optind - 1]);
		if (i >= parser.count - 2)
			inform(parser.params[i]->name, command->name ? command : commands,
			       !command->name);
		take_option(parser.params[i], optarg,
			    i < parser.action_count ? &into->args : &into->options);
	}
	while (optind < argc)
		into->operands[into->count++] = argv[optind++];
	if (into->count < command->min || (command->max >= 0 && into->count > command->max))
		sbx_usage_error("%s takes %s", command->name ?: "it",
				command->operands ?: "no operands");
}

/* A command's name is one word or two. */
static const struct sbx_command *choose(const struct sbx_command *commands, char **words)
{
	const char *word = words[0];
	SBX_FREE char *both = sbx_format("%s %s", word ?: "", word && words[1] ? words[1] : "");
	const struct sbx_command *unnamed = NULL;
	struct sbx_nearest nearest = { .wrong = word ?: "" }, within = { .wrong = both };
	struct sbx_error err;

	for (const struct sbx_command *each = commands; each->help; each++) {
		if (!each->name)
			unnamed = each;
		else if (sbx_equal(each->name, word) || sbx_equal(each->name, both))
			return each;
		else if (word && sbx_after(sbx_after(each->name, word) ?: "", " "))
			sbx_nearest_offer(&within, each->name);
		else
			sbx_nearest_offer(&nearest, each->name);
	}
	if (unnamed)
		return unnamed;
	if (within.best)
		word = words[1];
	if (sbx_equal(word, "--help") || sbx_equal(word, "-h") || sbx_equal(word, "--version"))
		inform(sbx_equal(word, "--version") ? "version" : "help", commands, true);
	sbx_nearest_explain(within.best ? &within : &nearest, "command", &err);
	sbx_usage_error("%s", words[0] ? err.message : "name a command");
}

/* Otherwise a socket of ours could become what we take for stdin or stdout. */
static void fill_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			abort();
}

int sbx_main(const struct sbx_command *commands, int argc, char **argv)
{
	const struct sbx_command *command = choose(commands, argv + (argc > 0));
	SBX_FREE char **operands = sbx_alloc((size_t)(argc + 1) * sizeof(char *));
	struct sbx_invocation invocation = { jv_object(), jv_object(), operands, 0 };
	int named = !command->name ? 0 : strchr(command->name, ' ') ? 2 : 1, status;
	struct sbx_error err;

	fill_standard_descriptors();
	if (command->run) {
		parse(commands, command, argc - named, argv + named, &invocation);
		status = command->run(&invocation, &err);
	} else {
		status = sbx_fail(&err, SBX_UNSUPPORTED, "%s: %s", command->name, command->help);
	}
	jv_free(invocation.args);
	jv_free(invocation.options);
	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
		status = sbx_fail_errno(&err, "write to stdout");
	if (status >= 0)
		return status;
	sbx_report(&err);
	return command->failure ?: 1;
}
