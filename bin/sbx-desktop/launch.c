/* Starts a program in a session of its own, and answers when it shows a window or ends. */
#include <sys/wait.h>

#include "desktop.h"
#include "lib/child.h"
#include "lib/file.h"

#define TIMEOUT_DEFAULT_MS 20000
#define LOOK_MS 10
#define OUTPUT_MAX 4096

struct launch {
	struct sbx_request *request;
	struct sbx_child child;
	pid_t pid;
	int status;
	struct windows before;
	int64_t deadline_ms;
	struct sbx_timer timer;
	struct sbx_watch pipe;
	/* The end of what it has written. */
	struct sbx_buf output;
};

int program_check(const char *name, struct sbx_error *err)
{
	SBX_FREE char *search = sbx_strdup(strchr(name, '/') ? "" : getenv("PATH") ?: "/bin:/usr/bin");
	bool denied = false;

	for (char *rest = search, *folder; *name && (folder = strsep(&rest, ":"));) {
		SBX_FREE char *path = sbx_format("%s%s%s", folder, *folder ? "/" : "", name);
		struct stat st;

		if (stat(path, &st) < 0)
			continue;
		if (S_ISREG(st.st_mode) && access(path, X_OK) == 0)
			return 0;
		denied = true;
	}
	if (denied)
		return sbx_fail(err, SBX_PERMISSION_DENIED, "%s cannot be run", name);
	return sbx_fail(err, SBX_NOT_FOUND, "there is no program \"%s\"", name);
}

static void on_output(void *data, int events)
{
	struct launch *launch = data;
	ssize_t size = read(launch->pipe.fd, sbx_scratch, sizeof(sbx_scratch));

	(void)events;
	if (size == 0)
		sbx_watch_close(&launch->pipe);
	if (size > 0)
		sbx_buf_add(&launch->output, sbx_scratch, (size_t)size);
	if (launch->output.size > OUTPUT_MAX)
		sbx_buf_drop(&launch->output, launch->output.size - OUTPUT_MAX);
}

/* The program may outlive us, and must neither block on its output nor die of it. */
static void discard_output(struct launch *launch)
{
	SBX_FD int fd = launch->pipe.open ? sbx_watch_release(&launch->pipe) : -1;
	struct sbx_error err;

	if (fd >= 0 && fcntl(fd, F_SETFL, 0) == 0 &&
	    sbx_child_start(SBX_CHOICES("cat"), (int[]){ fd, -1, -1 }, 3, &err) < 0)
		sbx_report(&err);
}

static void launch_free(struct launch *launch)
{
	discard_output(launch);
	sbx_child_forget(&launch->child);
	sbx_timer_stop(&launch->timer);
	sbx_buf_free(&launch->output);
	free(launch);
}

static int find_window(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	struct launch *launch = request->data;
	struct windows now;

	(void)err;
	windows_list(&now);
	for (size_t i = 0; i < now.count; i++) {
		if (windows_have(&launch->before, now.ids[i]))
			continue;

		pid_t pid = window_pid(now.ids[i]);

		if (pid && pid != launch->pid && getsid(pid) != launch->pid)
			continue;
		settle_briefly(now.ids[i]);
		sbx_json_set(result, "window",
			     window_describe(now.ids[i], window_focused(), view_of(request)));
		break;
	}
	return 0;
}

static void conclude(struct launch *launch, jv result)
{
	int status = launch->status;

	sbx_json_set(&result, "pid", jv_number(launch->pid));
	if (!launch->child.pid)
		sbx_json_set(&result, "exitCode",
			     jv_number(WIFEXITED(status) ? WEXITSTATUS(status)
							 : 128 + WTERMSIG(status)));
	if (launch->pipe.open)
		on_output(launch, SBX_READABLE);
	if (!sbx_json_has(result, "window")) {
		sbx_json_set(&result, "timedOut", sbx_json_of_flag(launch->child.pid));
		sbx_json_set_bytes(&result, "output", sbx_buf_text(&launch->output),
				   launch->output.size);
	}
	sbx_reply(launch->request, result);
	launch_free(launch);
}

static void look(void *data)
{
	struct launch *launch = data;
	SBX_JSON result = jv_object();
	struct sbx_error err;

	if (display_run(find_window, launch->request, &result, &err) < 0) {
		sbx_error_wrap(&err, "the program was started");
		sbx_refuse(launch->request, &err);
		launch_free(launch);
	} else if (sbx_json_has(result, "window") || !launch->child.pid ||
		   sbx_uptime_ms() >= launch->deadline_ms) {
		conclude(launch, sbx_json_take(&result));
	} else {
		sbx_timer_start(&launch->timer, LOOK_MS, look, launch);
	}
}

static void on_ended(void *data, int status)
{
	((struct launch *)data)->status = status;
}

static int note_windows(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	(void)result;
	(void)err;
	windows_list(&((struct launch *)request->data)->before);
	return 0;
}

static int start(struct launch *launch, struct sbx_error *err)
{
	jv words = sbx_json_get(launch->request->args, "argv");
	size_t count = sbx_json_size(words);
	SBX_FREE const char **argv = sbx_alloc((count + 1) * sizeof(*argv));
	SBX_PAIR(output);

	if (!count)
		return sbx_fail(err, SBX_INVALID_REQUEST, "argv is empty");
	for (size_t i = 0; i < count; i++)
		argv[i] = sbx_json_as_text(sbx_json_at(words, i));
	if (program_check(argv[0], err) < 0 ||
	    display_run(note_windows, launch->request, NULL, err) < 0)
		return -1;
	if (pipe2(output, O_CLOEXEC) < 0 || fcntl(output[0], F_SETFL, O_NONBLOCK) < 0)
		return sbx_fail_errno(err, "start %s", argv[0]);
	launch->pid = sbx_child_start(argv, (int[]){ -1, output[1], output[1] }, 3, err);
	if (launch->pid < 0)
		return -1;
	sbx_child_watch(&launch->child, launch->pid, on_ended, launch);
	sbx_watch_open(&launch->pipe, sbx_fd_take(&output[0]), on_output, launch);
	sbx_watch_set(&launch->pipe, SBX_READABLE);
	return 0;
}

int desktop_launch(struct sbx_request *request, struct sbx_error *err)
{
	struct launch *launch = SBX_NEW(struct launch);

	launch->request = request;
	request->data = launch;
	if (start(launch, err) < 0) {
		launch_free(launch);
		return -1;
	}
	launch->deadline_ms =
		sbx_uptime_ms() + sbx_json_integer(request->args, "timeoutMs", TIMEOUT_DEFAULT_MS);
	sbx_timer_start(&launch->timer, LOOK_MS, look, launch);
	return 0;
}
