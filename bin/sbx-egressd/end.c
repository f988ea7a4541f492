/*
 * Reads and writes one socket, never waiting. Small amounts are copied. Once a plain socket sends
 * in bulk, its bytes go by splice() through a pipe, which it borrows only while they are in it.
 */
#include <openssl/err.h>

#include "flow.h"
#include "lib/file.h"

#define READ_SIZE SBX_KIB(16)
#define CONDUIT_SIZE SBX_MIB(1)
/* Stalled readers can hold this many. The rest are served by copying. */
#define CONDUITS_MAX 48
#define CONDUITS_SPARE 4

struct conduit {
	SLIST_ENTRY(conduit) link;
	int fds[2];
	size_t held;
};

static SLIST_HEAD(, conduit) spare;
static int conduit_count, spare_count;

static struct conduit *conduit_take(void)
{
	struct conduit *conduit = SLIST_FIRST(&spare);
	int fds[2];

	if (conduit) {
		SLIST_REMOVE_HEAD(&spare, link);
		spare_count--;
		return conduit;
	}
	if (conduit_count == CONDUITS_MAX || pipe2(fds, O_NONBLOCK | O_CLOEXEC) < 0)
		return NULL;
	fcntl(fds[0], F_SETPIPE_SZ, (int)CONDUIT_SIZE);
	conduit = SBX_NEW(struct conduit);
	memcpy(conduit->fds, fds, sizeof(fds));
	conduit_count++;
	return conduit;
}

/* One that still holds bytes is never used again: they are another flow's. */
static void conduit_return(struct end *end)
{
	struct conduit *conduit = end->conduit;

	end->conduit = NULL;
	if (conduit && !conduit->held && spare_count < CONDUITS_SPARE) {
		SLIST_INSERT_HEAD(&spare, conduit, link);
		spare_count++;
	} else if (conduit) {
		sbx_pair_close(&conduit->fds);
		conduit_count--;
		free(conduit);
	}
}

int end_open(struct end *end, struct flow *flow, int fd)
{
	*end = (struct end){ .flow = flow, .fd = fd };
	return reactor_add(end);
}

void end_close(struct end *end)
{
	conduit_return(end);
	SSL_free(end->tls);
	sbx_fd_close(&end->fd);
	sbx_buf_free(&end->in);
	sbx_buf_free(&end->out);
	*end = (struct end){ .flow = end->flow, .fd = -1 };
}

/* Turns "not now" into 0, and remembers to wait for the next edge. */
static ssize_t settle(ssize_t result, bool *ready)
{
	if (result >= 0 || errno != EAGAIN)
		return result;
	*ready = false;
	return 0;
}

static int tls_settle(struct end *end, int result)
{
	int cause = SSL_get_error(end->tls, result);

	/* What was read before the handshake began is used up. */
	if (cause == SSL_ERROR_WANT_READ && BIO_method_type(SSL_get_rbio(end->tls)) == BIO_TYPE_MEM)
		SSL_set_rfd(end->tls, end->fd);
	else if (cause == SSL_ERROR_WANT_READ)
		end->readable = false;
	else if (cause == SSL_ERROR_WANT_WRITE)
		end->writable = false;
	else if (cause == SSL_ERROR_ZERO_RETURN)
		end->at_end = true;
	else
		return -1;
	if (cause == SSL_ERROR_WANT_READ && end->readable)
		reactor_again(end->flow, false);
	return 0;
}

static ssize_t receive(struct end *end, size_t size)
{
	ssize_t got;

	if (!end->readable || end->at_end)
		return 0;
	if (end->tls) {
		ERR_clear_error();
		got = SSL_read(end->tls, sbx_scratch, (int)size);
		got = got > 0 ? got : tls_settle(end, (int)got);
	} else {
		got = recv(end->fd, sbx_scratch, size, MSG_DONTWAIT);
		/* A short read has emptied the socket, so another would only say so. */
		if (got >= 0 && (size_t)got < size) {
			end->at_end = !got;
			end->readable = end->closing;
		}
		end->bulk = got == READ_SIZE;
		got = settle(got, &end->readable);
	}
	end->received += SBX_MAX(got, 0);
	return got;
}

static ssize_t transmit(struct end *end, const char *bytes, size_t size)
{
	ssize_t sent;

	if (!end->writable)
		return 0;
	if (end->tls) {
		ERR_clear_error();
		sent = SSL_write(end->tls, bytes, (int)size);
		sent = sent > 0 ? sent : tls_settle(end, (int)sent);
	} else {
		sent = settle(send(end->fd, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL),
			      &end->writable);
	}
	end->sent += SBX_MAX(sent, 0);
	return sent;
}

int end_fill(struct end *end)
{
	bool was_at_end = end->at_end;
	ssize_t got = receive(end, READ_SIZE);

	if (got < 0)
		return -1;
	sbx_buf_add(&end->in, sbx_scratch, (size_t)got);
	return got || end->at_end != was_at_end;
}

bool end_flushed(const struct end *end)
{
	return !end->conduit && !end->out.size;
}

int end_flush(struct end *end)
{
	struct conduit *conduit = end->conduit;
	ssize_t sent;

	if (!end->writable || end_flushed(end))
		return 0;
	if (conduit) {
		sent = settle(splice(conduit->fds[0], NULL, end->fd, NULL, conduit->held,
				     SPLICE_F_NONBLOCK),
			      &end->writable);
		conduit->held -= (size_t)SBX_MAX(sent, 0);
		end->sent += SBX_MAX(sent, 0);
		if (!conduit->held)
			conduit_return(end);
	} else {
		sent = transmit(end, end->out.data, end->out.size);
		sbx_buf_drop(&end->out, (size_t)SBX_MAX(sent, 0));
		/* An idle tunnel holds no buffer. */
		if (!end->out.size)
			sbx_buf_free(&end->out);
	}
	return sent < 0 ? -1 : sent > 0;
}

int end_shut(struct end *end)
{
	if (end->shut || !end_flushed(end))
		return 0;
	if (end->tls && SSL_is_init_finished(end->tls) && SSL_shutdown(end->tls) < 0 &&
	    SSL_want_write(end->tls))
		return 0;
	end->shut = true;
	shutdown(end->fd, SHUT_WR);
	return 1;
}

static ssize_t carry_spliced(struct end *from, struct end *to, size_t size)
{
	ssize_t got = splice(from->fd, NULL, to->conduit->fds[1], NULL, size, SPLICE_F_NONBLOCK);

	from->at_end = got == 0;
	got = settle(got, &from->readable);
	if (got <= 0) {
		conduit_return(to);
		return got;
	}
	from->received += got;
	from->bulk = got >= READ_SIZE / 4;
	to->conduit->held = (size_t)got;
	return got;
}

static ssize_t carry_copied(struct end *from, struct end *to, size_t size, struct mask *mask)
{
	bool buffered = from->in.size;
	ssize_t got = buffered ? (ssize_t)SBX_MIN(size, from->in.size)
			       : receive(from, SBX_MIN(size, READ_SIZE));
	const char *bytes = buffered ? from->in.data : sbx_scratch;
	ssize_t sent = got > 0 && !mask ? transmit(to, bytes, (size_t)got) : 0;

	if (got <= 0 || sent < 0)
		return SBX_MIN(got, sent);
	if (mask)
		mask_pass(mask, bytes, (size_t)got, false, &to->out);
	else
		sbx_buf_add(&to->out, bytes + sent, (size_t)(got - sent));
	sbx_buf_drop(&from->in, buffered ? (size_t)got : 0);
	if (!from->in.size)
		sbx_buf_free(&from->in);
	return got;
}

int end_carry(struct end *from, struct end *to, int64_t *left, struct mask *mask)
{
	int flushed = end_flush(to);
	bool was_at_end = from->at_end;
	int64_t size;
	ssize_t moved;

	if (flushed < 0 || !end_flushed(to) || !*left ||
	    (!from->in.size && (!from->readable || from->at_end)))
		return flushed;
	size = flow_allowance(from->flow);
	size = SBX_MIN(SBX_MIN(size, *left), CONDUIT_SIZE);
	if (!size)
		return flushed;
	if (from->bulk && !from->in.size && !from->tls && !to->tls && !mask &&
	    (to->conduit = conduit_take()))
		moved = carry_spliced(from, to, (size_t)size);
	else
		moved = carry_copied(from, to, (size_t)size, mask);
	if (moved < 0 || end_flush(to) < 0)
		return -1;
	*left -= moved;
	account_pay(from->flow->source->account, moved);
	return flushed || moved || from->at_end != was_at_end;
}

void end_secure(struct end *end, SSL *tls)
{
	end->tls = tls;
	SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
				  SSL_MODE_RELEASE_BUFFERS);
	/* Many peers just close. HTTP's own framing says whether a message was whole. */
	SSL_set_options(tls, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
	SSL_set_fd(tls, end->fd);
	if (end->in.size) {
		BIO *early = BIO_new(BIO_s_mem());

		BIO_write(early, end->in.data, (int)end->in.size);
		SSL_set0_rbio(tls, early);
		end->readable = true;
	}
	sbx_buf_free(&end->in);
}

int end_handshake(struct end *end)
{
	int result;

	ERR_clear_error();
	result = SSL_do_handshake(end->tls);
	if (result != 1)
		return tls_settle(end, result) < 0 || end->at_end ? -1 : 0;
	end->readable = true;
	return 1;
}
