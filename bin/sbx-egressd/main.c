/* sbx-egressd: lets allowed traffic out, and accounts for it. It is a computer's only way out. */
#include "egressd.h"
#include "lib/paths.h"

static int start(struct sbx_error *err)
{
	SBX_FREE char *secrets = secrets_path("");

	if (settings_check(err) < 0 || store_open(true, err) < 0 || sbx_dir_own(secrets, err) < 0)
		return -1;
	computers_collect_soon();
	return tokens_load_keys(err);
}

static void stop(void)
{
	computers_detach();
	flows_drain();
	record_finish();
}

static int serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_route routes[] = {
		{ "open", rules_open },
		{ "attach", computer_attach },
		{ "close", computer_close },
		{ "egress.allow", egress_change },
		{ "egress.deny", egress_change },
		{ "egress.check", egress_check },
		{ "egress.show", egress_show },
		{ "egress.token", egress_token },
		{ "egress.refresh", egress_refresh },
		{ "egress.revoke", egress_revoke },
		{ "egress.rotate", egress_rotate },
		{ "egress.keys", egress_keys },
		{ 0 },
	};
	static const struct sbx_service service = { "egressd", routes, .start = start,
						    .check = settings_check, .stop = stop };
	bool checking = sbx_json_has(invocation->options, "check");

	if (sbx_json_has(invocation->options, "listen") && !checking)
		return listen_run(invocation->options, err);
	if (sbx_json_size(invocation->options) && !checking)
		sbx_usage_error("those options go with --listen");
	return sbx_service_run(&service, invocation, err);
}

#define FILE_OPTION(name, option_, help)                                   \
	{                                                                  \
		name, SBX_PATH, help, .option = (option_), .value = "FILE" \
	}

/* clang-format off */
static const struct sbx_command commands[] = {
	{ "allow", "ID [RULE...]", "Let a computer reach more.", allow_run, 1, -1,
	  "egress", "allow", "allow" },
	{ "deny", "ID [RULE...]", "Keep a computer from hosts, and close its connections to them.",
	  deny_run, 1, -1, "egress", "deny" },
	{ "check", "ID HOST:PORT", "Say whether it would be allowed, and connect to nothing.",
	  check_run, 2, 2, .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "show", "ID", "List a computer's rules, its secrets, and what it was refused.",
	  show_run, 1, 1, .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "token", "[RULE...]", "Mint a token for a stand-alone proxy, and print it.",
	  token_run, 0, -1, "egress", "token", .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "refresh", "[TOKEN]", "Print a new token for a live one, by default from stdin.",
	  refresh_run, 0, 1, "egress", "refresh", .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "revoke", "[TOKEN]", "Revoke a token, by itself or its id; or a session; or a key.",
	  revoke_run, 0, 1, "egress", "revoke" },
	{ "rotate", NULL, "Sign with a new key from now on, and print its id.", rotate_run,
	  .tool = "egress", .action = "rotate",
	  .options = SBX_PARAMS(
		{ "rsa", SBX_BOOL, "Make an RS256 key, and not an HS256 one.", .option = "rsa" },
		FILE_OPTION("keyFile", "key-file", "Take this key: text for HS256, PEM for RS256.")) },
	{ "keys", NULL, "List the keys in use.", keys_run, .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "serve", NULL, "Run as the service, or as a stand-alone proxy, in the foreground.", serve,
	  .options = SBX_PARAMS(
		SBX_OPTION_CHECK,
		{ "listen", SBX_STRING, "Be a proxy there: ADDRESS:PORT, or a socket's path.",
		  .option = "listen", .value = "PLACE" },
		SBX_PARAM_ALLOW_PRIVATE,
		FILE_OPTION("tlsCert", "tls-cert", "The proxy's certificate, for mutual TLS."),
		FILE_OPTION("tlsKey", "tls-key", "Its key."),
		FILE_OPTION("tlsClientCa", "tls-client-ca", "The authorities of its clients.")) },
	{ 0 },
};
/* clang-format on */

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}
