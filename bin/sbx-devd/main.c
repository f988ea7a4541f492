/*
 * sbx-devd: runs tools on one computer, and in a sandbox is its PID 1.
 *
 * It trusts a connection to say truly who is calling, and for nothing else: each call is checked
 * against the table and against this computer's own capabilities, whatever a router decided.
 */
#include <signal.h>
#include <sys/prctl.h>

#include "devd.h"
#include "lib/file.h"
#include "lib/helper/helper.h"
#include "lib/limits.h"
#include "lib/options.h"
#include "lib/paths.h"
#include "lib/tree/tree.h"

unsigned devd_capabilities;

static bool used;
/* Where commands start and relative paths lead. NULL is wherever we were started. */
static char *workspace;
static struct sbx_session *lifeline;

/* From sbx-spawn, when the account has overrun its disk quota. */
static int halt(struct sbx_request *request, struct sbx_error *err)
{
	if (getpid() != 1)
		return sbx_fail(err, SBX_UNSUPPORTED, "only a sandbox can be halted");
	kill(-1, SIGKILL);
	return sbx_reply(request, jv_object());
}

static void take_settings(jv settings)
{
	devd_capabilities = sbx_capabilities_parse(sbx_json_get(settings, "capabilities"));
	SBX_JSON_EACH(name, sbx_json_get(settings, "unset"))
		unsetenv(sbx_json_as_text(name.value) ?: "");
	SBX_JSON_EACH(variable, sbx_json_get(settings, "env"))
		setenv(variable.key ?: "", sbx_json_as_text(variable.value) ?: "", 1);
}

/* From sbx-spawn, when the computer leaves its pool: before its first call, and never after. */
static int claim(struct sbx_request *request, struct sbx_error *err)
{
	if (used || getpid() != 1)
		return sbx_fail(err, SBX_CONFLICT, "only an unused sandbox can be claimed");
	used = true;
	take_settings(request->call);
	helpers_follow_claim();
	return sbx_reply(request, jv_object());
}

static const struct sbx_route routes[] = {
	{ "shell.exec", shell_exec },
	{ "shell.start", shell_start },
	{ "shell.read", process_read },
	{ "shell.write", shell_write },
	{ "shell.signal", shell_signal },
	{ "shell.wait", shell_wait },
	{ "shell.list", shell_list },
	{ "terminal.open", terminal_open },
	{ "terminal.write", shell_write },
	{ "terminal.read", process_read },
	{ "terminal.resize", terminal_resize_call },
	{ "terminal.close", terminal_close },
	{ "file.read", file_read },
	{ "file.write", file_write },
	{ "file.edit", file_edit },
	{ "file.list", file_list },
	{ "file.stat", file_stat },
	{ "file.mkdir", file_mkdir },
	{ "file.move", file_move },
	{ "file.delete", file_delete },
	{ "file.download", file_download },
	{ "file.upload", file_upload },
	{ "port.connect", port_connect },
	{ "cdp.connect", cdp_connect },
	{ "warm", helpers_warm },
	{ "halt", halt },
	{ "claim", claim },
	{ "idle", activity_idle },
	{ "drain", activity_drain },
	{ "hurry", activity_hurry },
	{ "await", egress_await },
	{ "egress", egress_hand_over },
	{ 0 },
};

/* A command may have removed it, or put another in its place. If this fails, so do paths. */
static int enter_workspace(void)
{
	SBX_FD int fd = sbx_path_open(AT_FDCWD, workspace, O_PATH | O_DIRECTORY);

	if (fd < 0 && sbx_path_make(workspace) == 0)
		fd = sbx_path_open(AT_FDCWD, workspace, O_PATH | O_DIRECTORY);
	return fchdir(fd);
}

/* Returns 1 if the request has been taken care of. */
static int admit(struct sbx_request *request, struct sbx_error *err)
{
	if (sbx_json_has(request->call, "op"))
		return 0;
	if (sbx_request_check(request, err) < 0)
		return -1;
	if (request->action->service)
		return sbx_fail(err, SBX_INVALID_REQUEST, "a computer does not handle this");
	if (request->session == lifeline && sbx_json_flag(request->call, "stream"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "a stream needs the socket of --also");
	/* sbx-spawn runs a template's commands, whatever callers may. No router says this. */
	bool own = getpid() == 1 && sbx_json_flag(request->caller, "lifecycle");

	if (!own) {
		used = true;
		activity_note(request->session);
	}
	if (!own && sbx_capabilities_check(request->action->needs, devd_capabilities,
					   "this computer", err) < 0) {
		err->at_device = true;
		return -1;
	}
	if (sbx_call_check_handles(request->action, request->call, err) < 0)
		return -1;
	if (workspace)
		enter_workspace();
	return sbx_json_has(request->call, "key") ? keys_admit(request, err) : 0;
}

static void on_request(struct sbx_request *request, const struct sbx_error *malformed)
{
	struct sbx_error err;
	int admitted = malformed ? -1 : admit(request, &err);

	if (admitted < 0)
		sbx_refuse(request, malformed ?: &err);
	else if (admitted == 0 && !helpers_take(request))
		sbx_request_dispatch(request, routes);
}

static void stop_when_quiet(void *unused)
{
	static struct sbx_timer again;

	(void)unused;
	if (jobs_dying())
		sbx_timer_start(&again, 1, stop_when_quiet, NULL);
	else
		sbx_loop_stop();
}

/* Commands that someone was waiting for end with us. Those in the background live on. */
static void wind_up(void *unused)
{
	processes_hang_up();
	stop_when_quiet(unused);
}

static void on_closed(struct sbx_session *session)
{
	static struct sbx_deferred ending;

	activity_session_ended(session);
	if (session != lifeline)
		return;
	lifeline = NULL;
	sbx_defer(&ending, wind_up, NULL);
}

static const struct sbx_server server = {
	.line_max = SBX_FORWARD_MAX,
	.request = on_request,
	.closed = on_closed,
};

static int run(void)
{
	sbx_child_reap_all();
	sbx_loop_run();
	return 0;
}

static int run_stdio(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	jv options = invocation->options;

	if (!sbx_json_has(options, "capabilities"))
		sbx_usage_error("give --capabilities; there is no default set");
	devd_capabilities = sbx_capabilities_parse(sbx_json_get(options, "capabilities"));
	if (sbx_json_flag(options, "journal")) {
		if (sbx_paths_own(err) < 0)
			return -1;

		SBX_FREE char *folder = sbx_format("%s/keys", sbx_paths.state);

		keys_journal(folder);
	}
	if (sbx_json_has(options, "also"))
		sbx_server_attach(&server, (int)sbx_json_integer(options, "also", -1));
	lifeline = sbx_server_attach(&server, STDIN_FILENO);
	return run();
}

/* The settings come on stdin, and not as arguments: the variables in them may be secret. */
static int run_serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_BUF text = { 0 };
	SBX_JSON settings = jv_invalid();
	int pristine = sbx_guest_enter();

	(void)invocation;
	if (pristine < 0)
		return sbx_fail_errno(err, "enter the root");
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_NAME, "sbx-devd");
	if (sbx_fd_read(STDIN_FILENO, &text, SBX_FORWARD_MAX) < 0)
		return sbx_fail_errno(err, "read the settings");
	if (sbx_json_parse(text.data, text.size, &settings, err) < 0 ||
	    confine_init(sbx_json_get(settings, "confine"), err) < 0)
		return sbx_wrap(err, "settings");
	helpers_use_bundle((int)sbx_json_integer(settings, "bundleFd", -1), pristine);
	if (sbx_json_flag(settings, "egress") && egress_open(err) < 0)
		return -1;
	take_settings(settings);
	workspace = sbx_strdup(sbx_json_text(settings, "cwd") ?: "/");
	enter_workspace();
	sbx_server_listen(&server, (int)sbx_json_integer(settings, "listenFd", -1));
	sbx_buf_free(&text);
	sbx_json_free(&settings);

	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0)
		return sbx_fail_errno(err, "open /dev/null");
	/* The provider need not have waited for this. */
	sbx_fd_write(STDOUT_FILENO, "ready\n", 6);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
	return run();
}

static const struct sbx_command commands[] = {
	{ NULL, NULL, "Run the calls on stdin, on this machine and with your rights.", run_stdio,
	  .options = SBX_PARAMS(
		  SBX_PARAM_CAPABILITIES("What it may be asked to do."),
		  { "journal", SBX_BOOL, "Keep keyed calls in files.", .option = "journal" },
		  { "also", SBX_INTEGER, "Serve this socket too.", .min = 3, .max = 1023,
		    .option = "also", .value = "FD" }) },
	{ "serve", NULL, "Be a computer, with a provider's settings on stdin.", run_serve },
	{ 0 },
};

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	return sbx_main(commands, argc, argv);
}
