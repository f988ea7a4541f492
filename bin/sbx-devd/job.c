/* Starts a command, ends it when its time is up, and says how it ended. The command is hostile. */
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <termios.h>

#include "devd.h"
#include "lib/file.h"
#include "lib/tree/tree.h"

#define JOBS_MAX 512
#define SWEEP_MS 5
/* A process that is stuck in the kernel is not waited for longer than this many sweeps. */
#define SWEEPS_MAX 1000
#define WIDE_PIPE_SIZE SBX_KIB(256)

static int job_count, dying_count;

struct plumbing {
	int ours[3], theirs[3];
};

static void plumbing_close(struct plumbing *plumbing)
{
	for (int i = 0; i < 3; i++) {
		sbx_fd_close(&plumbing->ours[i]);
		sbx_fd_close(&plumbing->theirs[i]);
	}
}

static int open_pipes(struct plumbing *plumbing, bool wide)
{
	for (int i = 0; i < 3; i++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return -1;
		plumbing->ours[i] = ends[i == SBX_STDIN];
		plumbing->theirs[i] = ends[i != SBX_STDIN];
		if (wide && i != SBX_STDERR)
			fcntl(ends[0], F_SETPIPE_SZ, (int)WIDE_PIPE_SIZE);
		fcntl(plumbing->ours[i], F_SETFL, O_NONBLOCK);
	}
	return 0;
}

int terminal_resize(int fd, jv args)
{
	struct winsize size = {
		.ws_row = (unsigned short)sbx_json_integer(args, "rows", 24),
		.ws_col = (unsigned short)sbx_json_integer(args, "cols", 80),
	};

	return ioctl(fd, TIOCSWINSZ, &size);
}

static int open_terminal(struct plumbing *plumbing, jv args)
{
	int master = plumbing->ours[SBX_STDOUT] =
		posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
	struct termios mode;

	if (master < 0 || unlockpt(master) < 0 || terminal_resize(master, args) < 0 ||
	    tcgetattr(master, &mode) < 0)
		return -1;
	mode.c_iflag |= IUTF8;
	tcsetattr(master, TCSANOW, &mode);
	plumbing->ours[SBX_STDIN] = fcntl(master, F_DUPFD_CLOEXEC, 3);
	for (int i = 0; i < 3; i++) {
		plumbing->theirs[i] = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
		if (plumbing->theirs[i] < 0)
			return -1;
	}
	return plumbing->ours[SBX_STDIN] < 0 ? -1 : 0;
}

static const char **make_argv(jv args)
{
	jv given = sbx_json_get(args, "argv");
	const char **argv = sbx_alloc((sbx_json_size(given) + 4) * sizeof(*argv));

	SBX_JSON_EACH(word, given)
		argv[word.position] = sbx_json_as_text(word.value);
	if (argv[0])
		return argv;
	argv[0] = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
	argv[2] = sbx_json_text(args, "command");
	argv[1] = argv[2] ? "-c" : NULL;
	return argv;
}

static _Noreturn void become_command(const struct job *job, jv args, bool terminal, int dir_fd,
				     const int fds[3])
{
	const char **argv = make_argv(args);

	sbx_signals_reset();
	if (family_join(job->family) < 0 || setsid() < 0 || fchdir(dir_fd) < 0 ||
	    sbx_fd_arrange(fds, 3) < 0 || (terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0))
		_exit(125);
	if (terminal)
		setenv("TERM", "xterm-256color", 0);
	SBX_JSON_EACH(variable, sbx_json_get(args, "env"))
		setenv(variable.key, sbx_json_as_text(variable.value), 1);
	execvp(argv[0], (char *const *)argv);

	int cause = errno;

	sbx_log("cannot run %s: %s", argv[0], strerror(cause));
	_exit(cause == ENOENT || cause == ENOTDIR ? 127 : 126);
}

static bool disk_is_full(void)
{
	static const char *const places[] = { ".", "/tmp", "/dev/shm" };
	struct statvfs fs;

	for (size_t i = 0; i < SBX_COUNT(places); i++)
		if (statvfs(places[i], &fs) == 0 && fs.f_blocks &&
		    (fs.f_bavail * fs.f_frsize < SBX_KIB(256) || (fs.f_files && !fs.f_favail)))
			return true;
	return false;
}

static jv describe_ending(const struct job *job)
{
	struct strain now = confine_strain();
	int number = WIFSIGNALED(job->status) ? WTERMSIG(job->status) : 0;
	int code = number ? 128 + number : WEXITSTATUS(job->status);

	return SBX_OBJECT(
		{ "exitCode", jv_number(code) },
		{ "signal",
		  number ? jv_string_fmt("SIG%s", sigabbrev_np(number) ?: "RT") : jv_invalid() },
		{ "timedOut", sbx_json_of_flag(job->timed_out) },
		{ "oomKilled", sbx_json_of_flag(code && now.oom_kills > job->strain.oom_kills) },
		{ "pidsExhausted",
		  sbx_json_of_flag(now.forks_refused > job->strain.forks_refused) },
		{ "diskFull", sbx_json_of_flag(code && disk_is_full()) });
}

static void settle(struct job *job)
{
	if (job->child.pid || job->killing)
		return;
	if (job->released) {
		sbx_timer_stop(&job->deadline);
		jv_free(job->ending);
		job_count -= !job->over;
		free(job);
	} else if (!job->over) {
		sbx_timer_stop(&job->deadline);
		job_count--;
		job->over = true;
		job->ending = describe_ending(job);
		job->ended(job->data);
	}
}

static void on_exit_of(void *data, int status)
{
	struct job *job = data;

	job->status = status;
	settle(job);
}

/* The command by its pid: it may not have joined its family yet. */
static int signal_all(struct job *job, int number)
{
	if (job->child.pid)
		kill(job->child.pid, number);
	return family_signal(job->family, number, job->child.pid);
}

void job_signal(struct job *job, int number)
{
	if (number == SIGKILL)
		job_kill(job);
	else
		signal_all(job, number);
}

/* A family can grow while we go through it, so only a sweep that finds nobody is the last. */
static void sweep(void *data)
{
	struct job *job = data;

	if ((signal_all(job, SIGKILL) || job->child.pid) && ++job->sweeps < SWEEPS_MAX) {
		sbx_timer_start(&job->sweep, SWEEP_MS, sweep, job);
		return;
	}
	job->killing = false;
	dying_count--;
	settle(job);
}

void job_kill(struct job *job)
{
	dying_count += !job->killing;
	job->killing = true;
	job->sweeps = 0;
	signal_all(job, SIGKILL);
	sbx_timer_start(&job->sweep, 1, sweep, job);
}

bool jobs_dying(void)
{
	return dying_count > 0;
}

static void on_deadline(void *data)
{
	struct job *job = data;

	job->timed_out = true;
	job_kill(job);
}

void job_release(struct job *job)
{
	job->released = true;
	if (!job->over)
		job_kill(job);
	settle(job);
}

static int launch(struct job *job, jv args, enum job_io io, int fds[3], struct sbx_error *err)
{
	SBX_AUTO(plumbing_close) struct plumbing plumbing = { { -1, -1, -1 }, { -1, -1, -1 } };
	const char *folder = sbx_json_text(args, "cwd") ?: ".";
	SBX_FD int dir_fd = sbx_path_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY);

	if (dir_fd < 0)
		return sbx_fail_errno(err, "cwd %s", folder);
	if (family_new(&job->family, err) < 0)
		return -1;
	if (io == JOB_TERMINAL ? open_terminal(&plumbing, args) < 0
			       : open_pipes(&plumbing, io == JOB_WIDE_PIPES) < 0)
		return sbx_fail_errno(err, "open the command's input and output");
	job->strain = confine_strain();
	/* Not vfork: whoever stopped the child would stop us. */
	job->pid = confine_fork();
	if (job->pid < 0)
		return sbx_fail_errno(err, "start a process");
	if (job->pid == 0)
		become_command(job, args, io == JOB_TERMINAL, dir_fd, plumbing.theirs);
	for (int i = 0; i < 3; i++)
		fds[i] = sbx_fd_take(&plumbing.ours[i]);
	return 0;
}

struct job *job_start(jv args, enum job_io io, int64_t usual_timeout_ms, int fds[3],
		      struct sbx_error *err)
{
	int64_t timeout_ms = sbx_json_integer(args, "timeoutMs", usual_timeout_ms);
	struct job *job;

	if (job_count == JOBS_MAX) {
		sbx_error_set(err, SBX_LIMIT_EXCEEDED, "%d commands are running already", JOBS_MAX);
		return NULL;
	}
	job = SBX_NEW(struct job);
	job->ending = jv_invalid();
	if (launch(job, args, io, fds, err) < 0) {
		free(job);
		return NULL;
	}
	job_count++;
	sbx_child_watch(&job->child, job->pid, on_exit_of, job);
	if (timeout_ms)
		sbx_timer_start(&job->deadline, timeout_ms, on_deadline, job);
	return job;
}
