/*
 * Keeps the operator's policy compiled in a judge process, and asks it. Whatever goes wrong here
 * refuses the call. A broken file leaves the last good policy in force; where there was none, it
 * refuses everything, since a policy was clearly meant.
 */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "authz.h"
#include "lib/file.h"
#include "lib/paths.h"
#include "lib/service/config.h"

#define USUAL_DEADLINE_MS 100
/* By the clock, for a judge that is stuck without using the processor. */
#define STUCK_MS 4000

struct judge {
	pid_t pid;
	int fd;
	int64_t deadline_ms;
};

static char *path, *program;
static struct stat seen;
static struct sbx_error fault;
static struct judge judge;

void policy_use(const char *file)
{
	path = sbx_strdup(file);
}

static int64_t deadline_ms(void)
{
	return sbx_json_integer(sbx_settings("policy"), "deadline", USUAL_DEADLINE_MS);
}

/* Returns how it had ended, if it had. */
static int dismiss(struct judge *old)
{
	int status = 0;

	if (!old->pid)
		return 0;
	kill(old->pid, SIGKILL);
	waitpid(old->pid, &status, 0);
	close(old->fd);
	old->pid = 0;
	return status;
}

static int hear(struct judge *asked, struct sbx_error *err)
{
	SBX_JSON reply = jv_invalid();
	char line[8192];
	ssize_t size = -1;
	jv result;
	int ready;

	do
		ready = poll(&(struct pollfd){ asked->fd, POLLIN, 0 }, 1, STUCK_MS);
	while (ready < 0 && errno == EINTR);
	/* A verdict is short, and written at once. */
	if (ready > 0)
		size = read(asked->fd, line, sizeof(line));
	if (size > 0 && sbx_json_parse(line, (size_t)size, &reply, err) == 0)
		return sbx_reply_open(reply, &result, err);
	if (WTERMSIG(dismiss(asked)) == SIGPROF || ready <= 0)
		return sbx_fail(err, SBX_POLICY_DENIED, "the policy ran past its deadline of %d ms",
				(int)asked->deadline_ms);
	return sbx_fail(err, SBX_POLICY_DENIED,
			"the policy failed: it crashed or ran out of memory");
}

static int appoint(struct judge *fresh, const char *text, struct sbx_error *err)
{
	SBX_PAIR(ends);

	*fresh = (struct judge){ .deadline_ms = deadline_ms() };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
	    (fresh->pid = fork()) < 0) {
		fresh->pid = 0;
		return sbx_fail_errno(err, "start the policy");
	}
	if (fresh->pid == 0)
		judge_serve(ends[1], text, fresh->deadline_ms);
	fresh->fd = sbx_fd_take(&ends[0]);
	sbx_fd_close(&ends[1]);
	if (hear(fresh, err) == 0)
		return 0;
	dismiss(fresh);
	return -1;
}

static int load(struct sbx_error *err)
{
	SBX_BUF text = { 0 };
	struct judge fresh = { 0 };
	struct stat link;

	if (sbx_config_read(path, &text, err) < 0) {
		/* A link that leads nowhere is a policy gone missing, not the absence of one. */
		if (err->code != SBX_NOT_FOUND || lstat(path, &link) == 0)
			return -1;
	} else {
		/* jq 1.6 takes a carriage return for a stray character. */
		for (char *cr = text.data; (cr = strchr(cr, '\r'));)
			*cr = cr[1] == '\n' ? ' ' : '\n';
		if (appoint(&fresh, text.data, err) < 0)
			return sbx_wrap(err, "%s", path);
	}
	dismiss(&judge);
	judge = fresh;
	free(program);
	program = fresh.pid ? sbx_strdup(text.data) : NULL;
	return 0;
}

int policy_refresh(struct sbx_error *err)
{
	static bool loaded;

	if (!path)
		path = sbx_format("%s/policy.jq", sbx_paths.etc);
	if ((sbx_file_changed(path, &seen) || !loaded) && load(&fault) == 0)
		fault.code = SBX_OK;
	loaded = true;
	if (!fault.code)
		return 0;
	*err = fault;
	return -1;
}

bool policy_present(void)
{
	static char reported[sizeof(fault.message)];
	struct sbx_error err;

	if (policy_refresh(&err) == 0)
		reported[0] = '\0';
	else if (!sbx_equal(reported, err.message))
		sbx_log("%s; %s", (char *)memcpy(reported, err.message, sizeof(reported)),
			program ? "the last good policy stays in force" : "all calls are refused");
	return program || fault.code;
}

int policy_judge(jv input, struct sbx_error *err)
{
	SBX_BUF line = { 0 };

	if (!program)
		return sbx_fail(err, SBX_POLICY_DENIED, "the policy is broken: %s", fault.message);
	if (judge.deadline_ms != deadline_ms())
		dismiss(&judge);
	if (!judge.pid && appoint(&judge, program, err) < 0)
		return sbx_fail(err, SBX_POLICY_DENIED, "the policy failed: %s", err->message);
	sbx_json_print(&line, input);
	sbx_buf_add(&line, "\n", 1);
	/* If this fails, the judge is dead, and that is what we hear. */
	sbx_fd_write(judge.fd, line.data, line.size);
	return hear(&judge, err);
}
