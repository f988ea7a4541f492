/* What every file leans on: scoped cleanup, memory that cannot fail, lists and clocks. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define SBX_AUTO(fn) __attribute__((cleanup(fn)))
#define SBX_FD SBX_AUTO(sbx_fd_close)
#define SBX_FREE SBX_AUTO(sbx_pointer_free)
#define SBX_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define SBX_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SBX_MIN(a, b) ((a) < (b) ? (a) : (b))
#define SBX_MAX(a, b) ((a) > (b) ? (a) : (b))
#define SBX_NEW(type) ((type *)sbx_alloc(sizeof(type)))

#define SBX_KIB(n) ((int64_t)(n) << 10)
#define SBX_MIB(n) ((int64_t)(n) << 20)
#define SBX_GIB(n) ((int64_t)(n) << 30)
#define SBX_SECONDS(n) ((int64_t)(n)*1000)
#define SBX_HOURS(n) (SBX_SECONDS(n) * 3600)
#define SBX_DAYS(n) (SBX_HOURS(n) * 24)

/* Both keep errno, so that a failed call can be reported after its scope has gone. */
void sbx_fd_close(int *fd);
void sbx_pointer_free(void *pointer);

/* Moves a descriptor out of its scope. */
static inline int sbx_fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* These abort when memory runs out: every size that a peer chooses has a limit before it. */
void *sbx_alloc(size_t size);
void *sbx_realloc(void *memory, size_t size);
char *sbx_strdup(const char *text);
SBX_PRINTF(1) char *sbx_format(const char *format, ...);

/* NULL equals only NULL. */
bool sbx_equal(const char *a, const char *b);
/* For qsort() and tsearch(), over what begins with a pointer to its name. */
int sbx_compare_names(const void *a, const void *b);
/* What follows the prefix in text, or NULL. */
const char *sbx_after(const char *text, const char *prefix);

int64_t sbx_time_ms(void);
int64_t sbx_uptime_ms(void);

/* A queue of bytes. The zero value is empty. */
struct sbx_buf {
	char *data;
	size_t size;
	char *memory;
	size_t capacity;
};

#define SBX_BUF SBX_AUTO(sbx_buf_free) struct sbx_buf

/* Room for `size` more bytes, which the caller counts into buf->size as it fills them. */
char *sbx_buf_reserve(struct sbx_buf *buf, size_t size);
void sbx_buf_add(struct sbx_buf *buf, const void *bytes, size_t size);
void sbx_buf_add_text(struct sbx_buf *buf, const char *text);
void sbx_buf_drop(struct sbx_buf *buf, size_t size);
/* The content with a NUL after it, valid until the next change. */
char *sbx_buf_text(struct sbx_buf *buf);
void sbx_buf_free(struct sbx_buf *buf);
