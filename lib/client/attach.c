/*
 * Runs a command on a computer as if it ran here. Only bytes cross: our terminal and descriptors
 * stay outside. Signals and window sizes go as calls, so input that is not being read cannot hold
 * them up.
 */
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "lib/client/client.h"
#include "lib/file.h"

#define GRACE_MS 2000
#define STATUS_TIMED_OUT 124

static struct {
	struct sbx_client_stream call;
	const char *computer_id;
	bool terminal;
	int signal;
	struct sbx_timer grace;
} attached;

static void ignore_reply(void *data, jv reply)
{
	(void)data;
	(void)reply;
}

static void control(const char *tool, const char *action, const char *handle, jv args)
{
	jv call = sbx_call_make(tool, action, attached.computer_id, args);

	sbx_json_set(&call, handle, sbx_json_copy(attached.call.result, handle));
	sbx_client_send(call, ignore_reply, NULL);
}

static jv window(void)
{
	struct winsize size;

	if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
		size = (struct winsize){ .ws_row = 24, .ws_col = 80 };
	return SBX_OBJECT({ "rows", jv_number(size.ws_row) }, { "cols", jv_number(size.ws_col) });
}

static void on_resize(int number)
{
	(void)number;
	if (attached.call.stream)
		control("terminal", "resize", "terminalId", window());
}

/* Hanging up kills the command and all that it started. */
static void hang_up(void *unused)
{
	(void)unused;
	sbx_client_stream_abort(&attached.call);
}

static void on_signal(int number)
{
	bool patient = !attached.signal && !attached.terminal && attached.call.stream;

	attached.signal = number;
	if (!patient) {
		hang_up(NULL);
		return;
	}
	control("shell", "signal", "processId",
		SBX_OBJECT({ "signal", jv_string(sigabbrev_np(number)) }));
	sbx_timer_start(&attached.grace, GRACE_MS, hang_up, NULL);
}

static void catch_signals(void)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct sigaction action;

	for (size_t i = 0; i < SBX_COUNT(caught); i++) {
		/* Under nohup. */
		if (caught[i] == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 &&
		    action.sa_handler == SIG_IGN)
			continue;
		sbx_signal_watch(caught[i], on_signal);
		/* It must get us out of a write to a reader that has stalled. */
		sigaction(caught[i], NULL, &action);
		action.sa_flags &= ~SA_RESTART;
		sigaction(caught[i], &action, NULL);
	}
	if (attached.terminal)
		sbx_signal_watch(SIGWINCH, on_resize);
}

void sbx_client_follow_signal(int status)
{
	if (attached.signal != SIGINT || status != 128 + SIGINT)
		return;
	signal(SIGINT, SIG_DFL);
	raise(SIGINT);
}

static jv make_call(jv given, char **command)
{
	jv args = jv_copy(given), argv = jv_invalid();

	for (; *command; command++)
		sbx_json_append(&argv, sbx_word(*command));
	/* As ssh does: with no command and no terminal, a shell reads our input. */
	if (!jv_is_valid(argv) && !attached.terminal)
		sbx_json_set(&args, "command", jv_string("exec \"$0\""));
	sbx_json_set(&args, "argv", argv);
	if (!attached.terminal)
		return sbx_call_make("shell", "exec", attached.computer_id, args);

	SBX_JSON size = window();
	jv env = SBX_OBJECT({ "TERM", sbx_json_of_text(getenv("TERM")) });

	sbx_json_merge(&env, sbx_json_get(args, "env"));
	sbx_json_set(&args, "env", env);
	sbx_json_merge(&args, size);
	return sbx_call_make("terminal", "open", attached.computer_id, args);
}

static int run_raw(bool raw, struct sbx_error *err)
{
	struct termios saved, mode;
	int status;

	raw = raw && tcgetattr(STDIN_FILENO, &saved) == 0;
	if (raw) {
		mode = saved;
		cfmakeraw(&mode);
		tcsetattr(STDIN_FILENO, TCSADRAIN, &mode);
	}
	status = sbx_client_stream_run(&attached.call, err);
	if (raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &saved);
	return status;
}

static int exit_status(jv result)
{
	if (sbx_json_flag(result, "oomKilled"))
		sbx_log("a process was killed at the computer's memory limit");
	if (sbx_json_flag(result, "pidsExhausted"))
		sbx_log("the computer's process limit was reached");
	if (sbx_json_flag(result, "diskFull"))
		sbx_log("a disk of the computer is full");
	if (sbx_json_flag(result, "timedOut"))
		return STATUS_TIMED_OUT;
	return (int)(sbx_json_integer(result, "exitCode", 125) & 0xff);
}

static int run(jv args, bool input, char **command, struct sbx_error *err)
{
	struct sbx_client_stream *call = &attached.call;

	if (sbx_client_stream_open(call, make_call(args, command), err) < 0)
		return -1;
	catch_signals();
	sbx_stream_source(call->stream, SBX_STDIN,
			  input ? STDIN_FILENO : open("/dev/null", O_RDONLY | O_CLOEXEC));
	sbx_stream_sink(call->stream, SBX_STDOUT, STDOUT_FILENO);
	sbx_stream_sink(call->stream, SBX_STDERR, STDERR_FILENO);
	if (run_raw(attached.terminal && input, err) == 0)
		return exit_status(call->result);
	if (call->write_errno == EPIPE)
		return 128 + SIGPIPE;
	return attached.signal ? 128 + attached.signal : -1;
}

int sbx_client_attach(const char *computer_id, jv args, jv options, char **command,
		      struct sbx_error *err)
{
	bool input = !sbx_json_flag(options, "noStdin");
	int status;

	attached.computer_id = computer_id;
	attached.terminal =
		sbx_json_flag(options, "tty") || (!*command && input && isatty(STDIN_FILENO));
	status = run(args, input, command, err);
	sbx_timer_stop(&attached.grace);
	sbx_client_stream_free(&attached.call);
	return status;
}
