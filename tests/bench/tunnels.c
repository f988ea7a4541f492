/*
 * Load for a proxy, and the server behind it. A client sends a size as eight digits of hex, gets
 * that many bytes, and then the end; for the size 0 it gets one byte, and the connection stays.
 *
 *	bench-tunnels origin PORT
 *	bench-tunnels bulk|short|idle COUNT HOST PORT [PROXY-PORT [CREDENTIALS]]
 *
 * bulk takes COUNT MiB through one tunnel, and prints MiB/s. short makes COUNT tunnels, 16 at a
 * time, and prints how many a second. idle opens COUNT, prints a line, and holds them until its
 * stdin ends. Without a proxy it connects straight to HOST.
 */
#include <err.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define SIZE_DIGITS 8
#define AT_ONCE 16
#define SHORT_BYTES 100

struct tunnel {
	int fd;
	bool established;
	long left;
};

static char block[1 << 18], request[4096];
static struct addrinfo *place;

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void locate(const char *host, const char *port)
{
	if (getaddrinfo(host, port,
			&(struct addrinfo){ .ai_family = AF_INET, .ai_socktype = SOCK_STREAM },
			&place))
		errx(1, "cannot find %s", host);
}

static void answer(int fd)
{
	char digits[SIZE_DIGITS + 1] = "";
	long left = recv(fd, digits, SIZE_DIGITS, MSG_WAITALL) == SIZE_DIGITS
			    ? strtol(digits, NULL, 16)
			    : -1;

	if (left == 0 && send(fd, "", 1, MSG_NOSIGNAL) == 1)
		return;
	for (ssize_t sent = 0; left > 0 && sent >= 0; left -= sent)
		sent = send(fd, block, left < (long)sizeof(block) ? (size_t)left : sizeof(block),
			    MSG_NOSIGNAL);
	close(fd);
}

static _Noreturn void serve(const char *port)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0), set = epoll_create1(0);
	struct epoll_event events[64] = { { EPOLLIN, { .fd = listener } } };

	locate("127.0.0.1", port);
	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	if (bind(listener, place->ai_addr, place->ai_addrlen) < 0 ||
	    listen(listener, SOMAXCONN) < 0 || epoll_ctl(set, EPOLL_CTL_ADD, listener, events) < 0)
		err(1, "listen");
	for (;;)
		for (int count = epoll_wait(set, events, 64, -1); count-- > 0;) {
			int fd = events[count].data.fd;

			if (fd != listener)
				answer(fd);
			else if ((fd = accept(listener, NULL, NULL)) >= 0)
				epoll_ctl(set, EPOLL_CTL_ADD, fd,
					  &(struct epoll_event){ EPOLLIN, { .fd = fd } });
		}
}

static void ask(struct tunnel *tunnel)
{
	char digits[SIZE_DIGITS + 1];

	snprintf(digits, sizeof(digits), "%08x", (unsigned)tunnel->left);
	if (send(tunnel->fd, digits, SIZE_DIGITS, 0) != SIZE_DIGITS)
		err(1, "send");
	tunnel->established = true;
}

static struct tunnel tunnel_open(long size)
{
	struct tunnel tunnel = { socket(AF_INET, SOCK_STREAM, 0), false, size };

	if (connect(tunnel.fd, place->ai_addr, place->ai_addrlen) < 0 ||
	    (*request && send(tunnel.fd, request, strlen(request), 0) < 0))
		err(1, "connect");
	if (!*request)
		ask(&tunnel);
	return tunnel;
}

/* Reads once. Returns whether the tunnel has ended, which it may only once all has come. */
static bool tunnel_read(struct tunnel *tunnel)
{
	ssize_t got = recv(tunnel->fd, block, sizeof(block) - 1, 0);

	if (got < 0 || (!got && tunnel->left))
		errx(1, "a tunnel was cut short");
	if (tunnel->established) {
		tunnel->left -= got;
		return !got;
	}
	block[got] = '\0';
	if (strncmp(block + strlen("HTTP/1.x"), " 200", 4) != 0 || !strstr(block, "\r\n\r\n"))
		errx(1, "the proxy said: %s", block);
	ask(tunnel);
	return false;
}

/* Returns how long it took. */
static double run(long count, long size)
{
	struct tunnel tunnels[AT_ONCE];
	struct pollfd waits[AT_ONCE];
	long begun = 0, ended = 0, width = count < AT_ONCE ? count : AT_ONCE;
	double start = now();

	for (; begun < width; begun++) {
		tunnels[begun] = tunnel_open(size);
		waits[begun] = (struct pollfd){ tunnels[begun].fd, POLLIN, 0 };
	}
	while (ended < count) {
		if (poll(waits, (nfds_t)width, 30000) <= 0)
			errx(1, "a tunnel has stalled");
		for (long i = 0; i < width; i++) {
			if (!waits[i].revents || !tunnel_read(&tunnels[i]))
				continue;
			close(tunnels[i].fd);
			ended++;
			if (begun++ < count)
				tunnels[i] = tunnel_open(size);
			waits[i].fd = begun <= count ? tunnels[i].fd : -1;
		}
	}
	return now() - start;
}

static void hold(long count)
{
	while (count--)
		for (struct tunnel tunnel = tunnel_open(0); !tunnel.left;)
			if (tunnel_read(&tunnel))
				errx(1, "a tunnel has ended");
	puts("open");
	fflush(stdout);
	while (getchar() != EOF)
		;
}

int main(int argc, char **argv)
{
	long count = argc > 4 ? strtol(argv[2], NULL, 10) : 0;

	if (argc == 3 && strcmp(argv[1], "origin") == 0)
		serve(argv[2]);
	if (count < 1)
		errx(2, "see the top of tunnels.c");
	locate(argc > 5 ? "127.0.0.1" : argv[3], argv[argc > 5 ? 5 : 4]);
	if (argc > 5)
		snprintf(request, sizeof(request),
			 "CONNECT %s:%s HTTP/1.1\r\nHost: %s:%s\r\nProxy-Authorization: Basic "
			 "%s\r\n\r\n",
			 argv[3], argv[4], argv[3], argv[4], argc > 6 ? argv[6] : "");
	if (strcmp(argv[1], "bulk") == 0)
		printf("%f\n", (double)count / run(1, count << 20));
	else if (strcmp(argv[1], "short") == 0)
		printf("%f\n", (double)count / run(count, SHORT_BYTES));
	else
		hold(count);
	return 0;
}
