/* Bytes as text: UTF-8, base64, sizes, durations and near misses. */
#pragma once

#include "lib/base.h"

/* How many bytes at the start are valid UTF-8. */
size_t sbx_utf8_span(const char *bytes, size_t size);
/* The size without a last character that is cut short. */
size_t sbx_utf8_whole(const char *bytes, size_t size);
/* The size of a byte-order mark at the start: 0 or 3. */
size_t sbx_utf8_mark(const char *bytes, size_t size);

/* Makes a file's content a string, without its byte-order mark. Fails unless it is UTF-8 text. */
int sbx_text_of_file(struct sbx_buf *content);
/* A copy that a terminal shows and does not obey: controls and stray bytes become \xNN. */
char *sbx_text_printable(const char *text);
/* A copy without white space at its ends. */
char *sbx_text_trimmed(const char *text);
/* How many one-letter edits lie between two words. */
size_t sbx_text_distance(const char *a, const char *b);

void sbx_base64_encode(struct sbx_buf *out, const char *bytes, size_t size);
/* Takes both alphabets, line breaks and missing padding. */
bool sbx_base64_decode(struct sbx_buf *out, const char *text, size_t size);
/* `text` has room for 2 * size + 1. */
void sbx_hex_encode(char *text, const void *bytes, size_t size);

/* 512M, 2g, 1.5GiB, in powers of 1024. */
bool sbx_size_parse(const char *text, int64_t *bytes);
/* 90 (seconds), 250ms, 30s, 10m, 4h, 7d. */
bool sbx_duration_parse(const char *text, int64_t *ms);
