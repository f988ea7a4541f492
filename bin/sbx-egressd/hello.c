/* Reads the server's name from a TLS ClientHello, however it is cut into records. It is hostile. */
#include "flow.h"

#define HELLO_MAX SBX_KIB(32)
#define RECORD_HANDSHAKE 22
#define CLIENT_HELLO 1
#define SERVER_NAME 0

/* Reading past the end gives nothing, and leaves the cursor broken for good. */
struct cursor {
	const unsigned char *at;
	size_t left;
	bool broken;
};

static struct cursor take(struct cursor *from, size_t size)
{
	struct cursor part = { from->at, size, from->broken || size > from->left };

	from->broken = part.broken;
	if (part.broken)
		part.left = from->left = 0;
	from->at += part.left;
	from->left -= part.left;
	return part;
}

static size_t take_number(struct cursor *from, size_t size)
{
	struct cursor part = take(from, size);
	size_t number = 0;

	for (size_t i = 0; i < part.left; i++)
		number = number << 8 | part.at[i];
	return number;
}

static struct cursor take_vector(struct cursor *from, size_t length_size)
{
	return take(from, take_number(from, length_size));
}

static int refuse(struct sbx_error *err)
{
	return sbx_fail(err, SBX_INVALID_REQUEST, "not a valid TLS ClientHello");
}

/* With two names, or two lists of them, we and the server might not read the same one. */
static int find_name(struct cursor hello, char host[SBX_HOST_SIZE], struct sbx_error *err)
{
	struct cursor extensions;

	take(&hello, 2 + 32);
	take_vector(&hello, 1);
	take_vector(&hello, 2);
	take_vector(&hello, 1);
	extensions = hello.left ? take_vector(&hello, 2) : hello;
	host[0] = '\0';
	while (extensions.left) {
		size_t type = take_number(&extensions, 2);
		struct cursor content = take_vector(&extensions, 2), names, name;

		if (type != SERVER_NAME)
			continue;
		names = take_vector(&content, 2);
		type = take_number(&names, 1);
		name = take_vector(&names, 2);
		if (host[0] || type != 0 || name.broken || names.left || content.left)
			return refuse(err);
		if (sbx_host_parse((const char *)name.at, name.left, host, err) < 0)
			return -1;
	}
	return extensions.broken || hello.left ? refuse(err) : 1;
}

int hello_parse(const char *bytes, size_t size, char host[SBX_HOST_SIZE], struct sbx_error *err)
{
	/* What lies past the limit is never read, or the verdict would depend on how fast it came.
	 */
	struct cursor stream = { (const unsigned char *)bytes, SBX_MIN(size, HELLO_MAX) };
	SBX_BUF message = { 0 };

	while (stream.left) {
		size_t type = take_number(&stream, 1), major = take_number(&stream, 2) >> 8;
		struct cursor record = take_vector(&stream, 2), whole, hello;

		if (type != RECORD_HANDSHAKE || (!record.broken && (major != 3 || !record.left)))
			return refuse(err);
		if (record.broken)
			break;
		sbx_buf_add(&message, record.at, record.left);
		whole = (struct cursor){ (const unsigned char *)message.data, message.size };
		if (take_number(&whole, 1) != CLIENT_HELLO)
			return refuse(err);
		hello = take_vector(&whole, 3);
		if (!hello.broken)
			return whole.left ? refuse(err) : find_name(hello, host, err);
	}
	return size > HELLO_MAX ? sbx_fail(err, SBX_LIMIT_EXCEEDED,
					   "the TLS ClientHello is longer than 32 KiB")
				: 0;
}
