/* Chromium as a process: finding it, starting it, and clearing up after it. */
#include <signal.h>
#include <sys/wait.h>

#include "bin/sbx-browser/browser.h"
#include "lib/child.h"
#include "lib/file.h"
#include "lib/net/guest.h"

#define SILENCE_MAX_MS SBX_SECONDS(30)
#define LISTENING "DevTools listening on ws://127.0.0.1:"

bool chromium_wants_port;

static const char *const flags[] = {
	"--headless",
	"--remote-debugging-pipe",
	"--no-startup-window",
	"--no-first-run",
	"--no-default-browser-check",
	"--disable-gpu",
	"--disable-dev-shm-usage",
	"--disable-breakpad",
	"--password-store=basic",
	"--mute-audio",
	"--hide-scrollbars",
	"--force-color-profile=srgb",
	/* Every tab acts as the one in front, and at once. */
	"--disable-background-timer-throttling",
	"--disable-backgrounding-occluded-windows",
	"--disable-renderer-backgrounding",
	"--disable-smooth-scrolling",
	"--disable-popup-blocking",
	"--disable-hang-monitor",
	/* A page that came back from this cache would not announce its frames. */
	"--disable-back-forward-cache",
	/* The headless shell would let sites share a process. */
	"--site-per-process",
	/* One process fewer to start. */
	"--enable-features=NetworkServiceInProcess2",
	/* No connections but the pages' own. Services that have no switch get a barred port. */
	"--disable-background-networking",
	"--disable-component-update",
	"--disable-component-extensions-with-background-pages",
	"--disable-default-apps",
	"--disable-domain-reliability",
	"--disable-extensions",
	"--disable-field-trial-config",
	"--disable-auto-reload",
	"--disable-sync",
	"--disable-quic",
	"--no-pings",
	"--gaia-url=http://127.0.0.1:1",
	"--gcm-checkin-url=http://127.0.0.1:1",
	"--component-updater=url-source=http://127.0.0.1:1",
	("--disable-features=AimEnabled,AutofillServerCommunication,DnsOverHttps,HttpsUpgrades,"
	 "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,"
	 "PreconnectToSearch,Translate,"
	 /* Or after each click and key, the page's timers and so we would wait for a frame. */
	 "DeferRendererTasksAfterInput"),
};

static struct {
	/* Also its process group. */
	pid_t pid;
	bool answered;
	struct sbx_timer deadline;
	struct sbx_watch log;
	char line[256], last_line[256];
	size_t line_size;
	/* Of the debugging port, once Chromium has said whether it listens. */
	char *path;
	bool port_known;
	struct sbx_request *askers[SBX_IN_FLIGHT_MAX];
	size_t asker_count;
} chromium;

static char *program_on_path(const char *name)
{
	SBX_FREE char *folders = sbx_strdup(getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin");

	if (strchr(name, '/'))
		return access(name, X_OK) == 0 ? sbx_strdup(name) : NULL;
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		char *path = sbx_format("%s/%s", folder, name);

		if (folder[0] == '/' && access(path, X_OK) == 0)
			return path;
		free(path);
	}
	return NULL;
}

static char *program_find(struct sbx_error *err)
{
	const char *chosen = getenv("SBX_CHROMIUM");
	char *path;

	if (chosen && *chosen) {
		if (!(path = program_on_path(chosen)))
			sbx_error_set(err, SBX_UNSUPPORTED, "SBX_CHROMIUM names no program: %s",
				      chosen);
	} else if (!(path = program_on_path("chromium-headless-shell")
				    ?: program_on_path("chromium"))) {
		sbx_error_set(err, SBX_UNSUPPORTED,
			      "this computer has no Chromium: install the package "
			      "chromium-headless-shell or chromium, or set SBX_CHROMIUM");
	}
	return path;
}

static void askers_answer(const struct sbx_error *err)
{
	struct sbx_error taken;

	sbx_error_set(&taken, SBX_CONFLICT, "another program in the computer has port %d",
		      SBX_GUEST_CDP_PORT);
	while (chromium.asker_count) {
		struct sbx_request *request = chromium.askers[--chromium.asker_count];

		if (err || !chromium.path)
			sbx_refuse(request, err ?: &taken);
		else
			sbx_reply(request, SBX_OBJECT({ "port", jv_number(SBX_GUEST_CDP_PORT) },
						      { "path", jv_string(chromium.path) }));
	}
}

static void take_log_line(const char *line)
{
	const char *address = sbx_after(line, LISTENING);

	if (*line)
		snprintf(chromium.last_line, sizeof(chromium.last_line), "%s", line);
	if (chromium.port_known ||
	    (!sbx_after(line, "DevTools listening") && !strstr(line, "Cannot start http server")))
		return;
	chromium.port_known = true;
	if (address && strchr(address, '/'))
		chromium.path = sbx_strdup(strchr(address, '/'));
	askers_answer(NULL);
}

static void on_log(void *unused, int events)
{
	ssize_t got = read(chromium.log.fd, sbx_scratch, sizeof(sbx_scratch));

	(void)unused, (void)events;
	if (got == 0)
		sbx_watch_close(&chromium.log);
	for (ssize_t at = 0; at < got; at++) {
		if (sbx_scratch[at] == '\n') {
			chromium.line[chromium.line_size] = '\0';
			chromium.line_size = 0;
			take_log_line(chromium.line);
		} else if (chromium.line_size < sizeof(chromium.line) - 1) {
			chromium.line[chromium.line_size++] = sbx_scratch[at];
		}
	}
}

static void end(const struct sbx_error *why)
{
	if (!chromium.pid)
		return;
	/* Nothing in a profile is kept, so there is nothing for Chromium to save. */
	kill(-chromium.pid, SIGKILL);
	kill(chromium.pid, SIGKILL);
	waitpid(chromium.pid, NULL, 0);
	sessions_close(why);
	cdp_close(why);
	askers_answer(why);
	clipboard_forget();
	profile_remove();
	sbx_timer_stop(&chromium.deadline);
	sbx_watch_close(&chromium.log);
	free(chromium.path);
	memset(&chromium, 0, sizeof(chromium));
}

void chromium_stop(void)
{
	struct sbx_error why;

	sbx_error_set(&why, SBX_OUTCOME_UNKNOWN, "the browser was stopped");
	end(&why);
}

static void on_lost(void *unused)
{
	struct sbx_error why;

	if (chromium.log.open)
		on_log(unused, 0);
	if (chromium.answered)
		sbx_error_set(&why, SBX_OUTCOME_UNKNOWN,
			      "the browser crashed, hung or was closed, and its sessions are gone; "
			      "open another");
	else
		sbx_error_set(&why, SBX_INTERNAL, "Chromium did not start: %s",
			      *chromium.last_line ? chromium.last_line : "it said nothing");
	end(&why);
}

static void on_answer(void *unused, jv result, const struct sbx_error *err)
{
	(void)unused, (void)result, (void)err;
	chromium.answered = true;
	sbx_timer_stop(&chromium.deadline);
}

void chromium_probe(void)
{
	cdp_send(NULL, "Browser.getVersion", jv_invalid(), on_answer, NULL);
	sbx_timer_ensure(&chromium.deadline, SILENCE_MAX_MS, on_lost, NULL);
}

static pid_t start(const char *program, const char *profile, const int fds[5],
		   struct sbx_error *err)
{
	SBX_FREE char *folder = sbx_format("--user-data-dir=%s", profile);
	SBX_FREE char *port = sbx_format("--remote-debugging-port=%d", SBX_GUEST_CDP_PORT);
	const char *pin = getenv("SBX_AUTHORITY_PIN");
	SBX_FREE char *trust = sbx_format("--ignore-certificate-errors-spki-list=%s", pin ?: "");
	const char *argv[SBX_COUNT(flags) + 6] = { program, folder };
	size_t count = 2;

	for (size_t i = 0; i < SBX_COUNT(flags); i++)
		argv[count++] = flags[i];
	/* Its own sandbox works neither for root nor in a computer, whose PID 1 starts us. */
	if (geteuid() == 0 || getppid() == 1)
		argv[count++] = "--no-sandbox";
	if (chromium_wants_port)
		argv[count++] = port;
	/* The authority that stands in for the hosts of secrets. */
	if (pin)
		argv[count++] = trust;
	return sbx_child_start(argv, fds, 5, err);
}

int chromium_ensure(struct sbx_error *err)
{
	if (chromium.pid)
		return 0;

	SBX_FREE char *program = program_find(err);
	SBX_PAIR(commands);
	SBX_PAIR(replies);
	SBX_PAIR(log);
	const char *profile;
	pid_t pid;

	if (!program)
		return -1;
	if (pipe2(commands, O_CLOEXEC) < 0 || pipe2(replies, O_CLOEXEC) < 0 ||
	    pipe2(log, O_CLOEXEC) < 0 || fcntl(commands[1], F_SETFL, O_NONBLOCK) < 0)
		return sbx_fail_errno(err, "make pipes for Chromium");
	if (!(profile = profile_make(err)))
		return -1;
	pid = start(program, profile, (int[]){ -1, -1, log[1], commands[0], replies[1] }, err);
	if (pid < 0) {
		profile_remove();
		return -1;
	}
	chromium.pid = pid;
	sbx_watch_open(&chromium.log, sbx_fd_take(&log[0]), on_log, NULL);
	sbx_watch_set(&chromium.log, SBX_READABLE);
	sbx_timer_start(&chromium.deadline, SILENCE_MAX_MS, on_lost, NULL);
	cdp_open(sbx_fd_take(&replies[0]), sbx_fd_take(&commands[1]), on_lost);
	/* A new page waits for us, so that not even a popup's first script goes unseen. */
	cdp_send(NULL, "Target.setAutoAttach",
		 SBX_OBJECT({ "autoAttach", jv_true() }, { "waitForDebuggerOnStart", jv_true() },
			    { "flatten", jv_true() },
			    { "filter", JV_ARRAY(SBX_OBJECT({ "type", jv_string("page") })) }),
		 on_answer, NULL);
	return 0;
}

int chromium_endpoint(struct sbx_request *request, struct sbx_error *err)
{
	if (!chromium_wants_port)
		return sbx_fail(err, SBX_UNSUPPORTED, "this browser has no debugging port");
	if (chromium.asker_count == SBX_COUNT(chromium.askers))
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "too many are waiting for the browser");
	if (chromium_ensure(err) < 0)
		return -1;
	clipboard_note_user(request);
	chromium.askers[chromium.asker_count++] = request;
	if (chromium.port_known)
		askers_answer(NULL);
	return 0;
}
