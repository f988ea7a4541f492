/* Memory, strings, clocks and byte queues. Trusts its callers. */
#include "lib/base.h"

#include <stdarg.h>
#include <time.h>

/* An empty queue keeps this much, so that small messages cost no allocation. */
#define BUF_KEEP 16384

void sbx_fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

void sbx_pointer_free(void *pointer)
{
	int saved = errno;

	free(*(void **)pointer);
	errno = saved;
}

static void *must(void *memory)
{
	if (!memory) {
		fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
		abort();
	}
	return memory;
}

void *sbx_alloc(size_t size)
{
	return must(calloc(1, size ? size : 1));
}

void *sbx_realloc(void *memory, size_t size)
{
	return must(realloc(memory, size ? size : 1));
}

char *sbx_strdup(const char *text)
{
	return must(strdup(text));
}

char *sbx_format(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return must(text);
}

bool sbx_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

int sbx_compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

const char *sbx_after(const char *text, const char *prefix)
{
	size_t size = strlen(prefix);

	return strncmp(text, prefix, size) == 0 ? text + size : NULL;
}

static int64_t clock_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return SBX_SECONDS(now.tv_sec) + now.tv_nsec / 1000000;
}

int64_t sbx_time_ms(void)
{
	return clock_ms(CLOCK_REALTIME);
}

int64_t sbx_uptime_ms(void)
{
	return clock_ms(CLOCK_MONOTONIC);
}

static void grow(struct sbx_buf *buf, size_t size)
{
	size_t needed = buf->size + size;

	if (buf->data != buf->memory)
		memmove(buf->memory, buf->data, buf->size);
	/* The slack pays for the move: each byte moves a bounded number of times. */
	if (needed + buf->size / 2 >= buf->capacity) {
		buf->capacity = needed + buf->size + 512;
		buf->memory = sbx_realloc(buf->memory, buf->capacity);
	}
	buf->data = buf->memory;
}

char *sbx_buf_reserve(struct sbx_buf *buf, size_t size)
{
	if ((size_t)(buf->data - buf->memory) + buf->size + size >= buf->capacity)
		grow(buf, size);
	return buf->data + buf->size;
}

void sbx_buf_add(struct sbx_buf *buf, const void *bytes, size_t size)
{
	if (!size)
		return;
	memcpy(sbx_buf_reserve(buf, size), bytes, size);
	buf->size += size;
}

void sbx_buf_add_text(struct sbx_buf *buf, const char *text)
{
	sbx_buf_add(buf, text, strlen(text));
}

void sbx_buf_drop(struct sbx_buf *buf, size_t size)
{
	if (size < buf->size) {
		buf->data += size;
		buf->size -= size;
	} else if (buf->capacity > BUF_KEEP) {
		sbx_buf_free(buf);
	} else {
		buf->data = buf->memory;
		buf->size = 0;
	}
}

char *sbx_buf_text(struct sbx_buf *buf)
{
	*sbx_buf_reserve(buf, 1) = '\0';
	return buf->data;
}

void sbx_buf_free(struct sbx_buf *buf)
{
	sbx_pointer_free(&buf->memory);
	*buf = (struct sbx_buf){ 0 };
}
