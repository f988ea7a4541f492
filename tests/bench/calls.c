/*
 * bench-calls: time one call, repeated, through a filter that speaks JSON lines on its pipes.
 *
 *	bench-calls latency|rate COUNT CALL FILTER...
 *
 * CALL is a JSON object without an id. "latency" awaits each reply and prints the median round trip
 * in milliseconds; "rate" sends as fast as the filter reads and prints calls a second. Every call
 * must be answered once, with ok. The filter is trusted to print compact JSON, and no "id" or "ok"
 * inside a result before its own.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { COUNT_MAX = 10000000, DEADLINE_S = 300 };

/* Calls 1 to count are timed. Call 0 goes first, so that the filter's start is not. */
struct bench {
	const char *call;
	long count;
	bool *answered;
	FILE *calls, *replies;
};

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "allocate");
	return memory;
}

static pid_t fork_or_exit(void)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	return pid;
}

static void await_success(pid_t pid, const char *who)
{
	int status;

	if (waitpid(pid, &status, 0) < 0 || status != 0)
		errx(1, "%s failed", who);
}

static pid_t start_filter(struct bench *b, char **argv)
{
	int in[2], out[2];

	if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0)
		err(1, "pipe");

	pid_t pid = fork_or_exit();
	if (pid == 0) {
		if (dup2(in[0], STDIN_FILENO) >= 0 && dup2(out[1], STDOUT_FILENO) >= 0)
			execvp(argv[0], argv);
		err(127, "run %s", argv[0]);
	}
	close(in[0]);
	close(out[1]);
	b->calls = fdopen(in[1], "w");
	b->replies = fdopen(out[0], "r");
	if (!b->calls || !b->replies)
		err(1, "fdopen");
	return pid;
}

static void send_calls(struct bench *b, long first, long last)
{
	for (long id = first; id <= last; id++)
		fprintf(b->calls, "{\"id\":%ld,%s\n", id, b->call + 1);
	if (fflush(b->calls) != 0 || ferror(b->calls))
		err(1, "send a call");
}

static void receive_reply(struct bench *b)
{
	static char *line;
	static size_t size;

	if (getline(&line, &size, b->replies) < 0)
		errx(1, "the filter ended with replies still owed");

	const char *member = strstr(line, "\"id\":");
	long id = member ? strtol(member + strlen("\"id\":"), NULL, 10) : -1;

	if (!strstr(line, "\"ok\":true"))
		errx(1, "not ok: %s", line);
	if (id < 0 || id > b->count || b->answered[id])
		errx(1, "not owed: %s", line);
	b->answered[id] = true;
}

static double round_trip_ms(struct bench *b, long id)
{
	double start_ms = now_ms();

	send_calls(b, id, id);
	receive_reply(b);
	return now_ms() - start_ms;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double measure_latency(struct bench *b)
{
	double *trips_ms = allocate(b->count, sizeof(*trips_ms));

	for (long i = 0; i < b->count; i++)
		trips_ms[i] = round_trip_ms(b, i + 1);
	qsort(trips_ms, b->count, sizeof(*trips_ms), compare_doubles);

	double median_ms = trips_ms[b->count / 2];
	free(trips_ms);
	return median_ms;
}

/* A second process writes, so that neither pipe can fill while we wait on the other. */
static double measure_rate(struct bench *b)
{
	double start_ms = now_ms();
	pid_t writer = fork_or_exit();

	if (writer == 0) {
		fclose(b->replies);
		send_calls(b, 1, b->count);
		_exit(0);
	}
	for (long i = 0; i < b->count; i++)
		receive_reply(b);

	double rate = (double)b->count * 1e3 / (now_ms() - start_ms);
	await_success(writer, "the writer");
	return rate;
}

static _Noreturn void usage(void)
{
	fputs("usage: bench-calls latency|rate COUNT CALL FILTER...\n", stderr);
	exit(2);
}

int main(int argc, char **argv)
{
	if (argc < 5)
		usage();

	bool latency = strcmp(argv[1], "latency") == 0;
	char *end;
	struct bench b = { .count = strtol(argv[2], &end, 10), .call = argv[3] };

	if (!latency && strcmp(argv[1], "rate") != 0)
		usage();
	if (*end || b.count < 1 || b.count > COUNT_MAX || b.call[0] != '{')
		usage();
	b.answered = allocate(b.count + 1, sizeof(*b.answered));
	alarm(DEADLINE_S);

	pid_t filter = start_filter(&b, argv + 4);
	round_trip_ms(&b, 0);
	double figure = latency ? measure_latency(&b) : measure_rate(&b);

	fclose(b.calls);
	await_success(filter, argv[4]);
	fclose(b.replies);
	free(b.answered);
	printf("%f\n", figure);
	return 0;
}
