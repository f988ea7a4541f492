/* Builds and reports errors. Messages may quote anyone, so they are cleaned before printing. */
#include "lib/error.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "lib/text.h"

#define LOG_MAX SBX_MIB(8)

static const char *const code_names[] = { "ok",
#define X(constant, name) #name,
					  SBX_CODES(X)
#undef X
};

static char *log_path;

const char *sbx_code_name(enum sbx_code code)
{
	return code_names[code];
}

enum sbx_code sbx_code_parse(const char *name)
{
	for (size_t code = 1; code < SBX_COUNT(code_names); code++)
		if (sbx_equal(name, code_names[code]))
			return (enum sbx_code)code;
	return SBX_INTERNAL;
}

static enum sbx_code code_of_errno(int number)
{
	switch (number) {
	case ENOENT:
	case ENOTDIR:
	case ESRCH:
	case ECONNREFUSED:
		return SBX_NOT_FOUND;
	case EACCES:
	case EPERM:
	case EROFS:
		return SBX_PERMISSION_DENIED;
	case EEXIST:
	case ENOTEMPTY:
	case EBUSY:
	case EADDRINUSE:
	case EPIPE:
		return SBX_CONFLICT;
	case ENOSPC:
	case EDQUOT:
	case EFBIG:
	case E2BIG:
	case EMFILE:
	case ENFILE:
	case ENOMEM:
	case EAGAIN:
		return SBX_LIMIT_EXCEEDED;
	case EISDIR:
	case ELOOP:
	case ENAMETOOLONG:
	case EINVAL:
		return SBX_INVALID_REQUEST;
	case ETIMEDOUT:
		return SBX_TIMEOUT;
	case ENOSYS:
	case EXDEV:
	case EOPNOTSUPP:
		return SBX_UNSUPPORTED;
	default:
		return SBX_INTERNAL;
	}
}

/* Where there is no room for both, the context gives way: the cause matters more. */
static void compose(struct sbx_error *err, const char *cause, const char *format, va_list args)
{
	char message[sizeof(err->message)];
	size_t cause_size = *cause ? SBX_MIN(strlen(cause) + 2, sizeof(message) - 200) : 0;

	vsnprintf(message, sizeof(message) - cause_size, format, args);
	if (*cause)
		snprintf(message + strlen(message), cause_size + 1, ": %s", cause);
	memcpy(err->message, message, sizeof(message));
}

void sbx_error_set(struct sbx_error *err, enum sbx_code code, const char *format, ...)
{
	struct sbx_error fresh = { .code = code };
	va_list args;

	va_start(args, format);
	compose(&fresh, "", format, args);
	va_end(args);
	*err = fresh;
}

void sbx_error_set_errno(struct sbx_error *err, const char *format, ...)
{
	int saved = errno;
	va_list args;

	*err = (struct sbx_error){ .code = code_of_errno(saved) };
	va_start(args, format);
	compose(err, strerror(saved), format, args);
	va_end(args);
	errno = saved;
}

void sbx_error_wrap(struct sbx_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	compose(err, err->message, format, args);
	va_end(args);
}

void sbx_log(const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	SBX_FREE char *printable = sbx_text_printable(message);

	sbx_log_rotate();
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
}

int sbx_report(const struct sbx_error *err)
{
	sbx_log("%s (%s)", err->message, sbx_code_name(err->code));
	return 1;
}

void sbx_log_own(const char *path)
{
	log_path = sbx_strdup(path);
}

void sbx_log_rotate(void)
{
	struct stat st;

	if (!log_path || fstat(STDERR_FILENO, &st) < 0 || st.st_size < LOG_MAX)
		return;

	SBX_FREE char *old = sbx_format("%s.1", log_path);

	rename(log_path, old);

	SBX_FD int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	if (fd >= 0)
		dup2(fd, STDERR_FILENO);
}
