/* sbx-port: reaches a server inside a computer, from a port on our loopback or from stdio. */
#include <signal.h>
#include <sys/prctl.h>

#include "lib/child.h"
#include "lib/client/client.h"
#include "lib/file.h"
#include "lib/paths.h"
#include "lib/sock.h"

static int parse_port(const char *word, int least)
{
	char *end;
	long port = strtol(word, &end, 10);

	if (end == word || *end || port < least || port > 65535)
		sbx_usage_error("%s is not a port", word);
	return (int)port;
}

static jv connect_call(const char *id, int port, bool dry)
{
	return sbx_call_make(
		"port", "connect", id,
		SBX_OBJECT({ "port", jv_number(port) }, { "dryRun", sbx_json_of_flag(dry) }));
}

static int carry_stdio(const char *id, int port, bool socket, struct sbx_error *err)
{
	SBX_CLIENT_STREAM call = { 0 };

	if (sbx_client_stream_open(&call, connect_call(id, port, false), err) < 0)
		return -1;
	if (socket) {
		sbx_stream_socket(call.stream, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), SBX_STDIN,
				  SBX_STDOUT);
	} else {
		sbx_stream_source(call.stream, SBX_STDIN, STDIN_FILENO);
		sbx_stream_sink(call.stream, SBX_STDOUT, STDOUT_FILENO);
	}
	if (sbx_client_stream_run(&call, err) == 0)
		return 0;
	/* A peer that leaves early is the ordinary end of a connection. */
	return call.write_errno == EPIPE || call.write_errno == ECONNRESET ? 0 : -1;
}

/* Each connection is a call of its own, in a process of its own that ends with us. */
static int forward(const char *id, const char *port, int listener, struct sbx_error *err)
{
	SBX_FREE char *self = sbx_program_path("sbx-port");

	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		SBX_FD int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0 && errno != ECONNABORTED && errno != EINTR)
			return sbx_fail_errno(err, "accept");
		if (fd >= 0 && sbx_child_start(SBX_CHOICES(self, "--socket", id, port),
					       (int[]){ fd, -1, STDERR_FILENO }, 3, err) < 0)
			sbx_report(err);
	}
}

static int run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	bool socket = sbx_json_flag(invocation->options, "socket");
	int port = parse_port(invocation->operands[1], 1);
	int local_port = invocation->count > 2 ? parse_port(invocation->operands[2], 0) : 0;
	SBX_FREE char *id = sbx_client_resolve(invocation->operands[0], err);
	SBX_FD int listener = -1;

	if (!id)
		return -1;
	if (socket)
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (socket || sbx_json_flag(invocation->options, "stdio"))
		return carry_stdio(id, port, socket, err);
	/* A refusal is told now. The server may start later, or take only one connection. */
	if (sbx_client_call(connect_call(id, port, true), NULL, err) < 0)
		return -1;
	listener = sbx_sock_listen_loopback(&local_port, err);
	if (listener < 0)
		return -1;
	printf("127.0.0.1:%d\n", local_port);
	fflush(stdout);
	return forward(id, invocation->operands[1], listener, err);
}

static const struct sbx_command commands[] = {
	{ NULL, "ID PORT [LOCAL-PORT]",
	  "Listen on loopback, print the address, and carry connections to PORT inside.", run, 2, 3,
	  .options = SBX_PARAMS({ "stdio", SBX_BOOL, "Carry one connection on stdin and stdout.",
				  .option = "stdio", .letter = 'W' },
				{ "socket", SBX_BOOL,
				  "Carry the connection that stdin is, as from inetd.",
				  .option = "socket" }) },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}
