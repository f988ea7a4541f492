/* sbx-image: pulls, imports, exports and collects images. The commands are calls through the
 * router. */
#include <signal.h>

#include "image.h"
#include "lib/client/client.h"
#include "lib/tree/tree.h"
#include "lib/worker.h"

#define SHORT_ID_SIZE 12

static jv call_on(const char *action, const char *name, jv args)
{
	sbx_json_set(&args, sbx_equal(action, "pull") ? "reference" : "name", sbx_word(name));
	return sbx_call_make("image", action, NULL, args);
}

static int print_id(struct sbx_client_stream *call, struct sbx_error *err)
{
	if (sbx_client_stream_run(call, err) < 0)
		return -1;
	puts(sbx_json_text(call->result, "imageId") ?: "");
	return 0;
}

static int pull(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_CLIENT_STREAM call = { 0 };
	bool shown = isatty(STDERR_FILENO);
	jv credentials = jv_invalid();
	struct sbx_reference reference;
	int status;

	if (sbx_reference_parse(invocation->operands[0], &reference, err) < 0 ||
	    (!reference.id[0] && credentials_find(reference.registry, &credentials, err) < 0) ||
	    sbx_client_stream_open(&call,
				   call_on("pull", invocation->operands[0],
					   SBX_OBJECT({ "credentials", credentials })),
				   err) < 0)
		return -1;
	if (shown)
		sbx_stream_sink(call.stream, SBX_STDERR, STDERR_FILENO);
	status = sbx_client_stream_run(&call, err);
	if (shown)
		fputs("\r\033[K", stderr);
	if (status == 0)
		puts(sbx_json_text(call.result, "imageId") ?: "");
	return status;
}

static int to_stdout(void *unused, const char *bytes, size_t size)
{
	(void)unused;
	return sbx_fd_write(STDOUT_FILENO, bytes, size);
}

static int pack_layout(void *unused, jv *result, struct sbx_error *err)
{
	(void)unused, (void)result;
	return pack(STDIN_FILENO, to_stdout, NULL, err);
}

static void on_packed(void *data, jv reply)
{
	jv result;

	if (sbx_reply_open(reply, &result, data) == 0)
		((struct sbx_error *)data)->code = SBX_OK;
}

/* Puts a tar of the OCI layout at *fd in its place. */
static int stream_layout(int *fd, const char *path, struct sbx_error *failure,
			 struct sbx_error *err)
{
	SBX_PAIR(ends);

	if (faccessat(*fd, "oci-layout", F_OK, 0) < 0)
		return sbx_fail(
			err, SBX_INVALID_REQUEST,
			"%s is a folder, and no OCI layout; to import a root, pipe a tar of "
			"it to sbx-image import -",
			path);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "make a pipe");

	struct sbx_work work = { pack_layout, on_packed, (int[]){ *fd, ends[1], STDERR_FILENO },
				 3 };

	if (sbx_worker_start(&work, failure, err) < 0)
		return -1;
	sbx_fd_close(fd);
	*fd = sbx_fd_take(&ends[0]);
	return 0;
}

static int import(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static struct sbx_error packing;
	const char *path = invocation->operands[0];
	SBX_FD int fd = sbx_equal(path, "-") ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	SBX_CLIENT_STREAM call = { 0 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return sbx_fail_errno(err, "%s", path);
	if (isatty(fd))
		sbx_usage_error("an archive cannot come from a terminal");
	if (sbx_client_stream_open(&call, call_on("import", invocation->operands[1], jv_object()),
				   err) < 0 ||
	    (S_ISDIR(st.st_mode) && stream_layout(&fd, path, &packing, err) < 0))
		return -1;
	sbx_stream_source(call.stream, SBX_STDIN, sbx_fd_take(&fd));
	if (print_id(&call, err) == 0)
		return 0;
	/* The service saw only that the archive was cut short. */
	if (packing.code == SBX_PERMISSION_DENIED)
		*err = packing;
	return -1;
}

static int export(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	const char *path = sbx_json_text(invocation->options, "output");
	SBX_DRAFT draft = SBX_DRAFT_INIT;
	SBX_CLIENT_STREAM call = { 0 };

	if (!path && isatty(STDOUT_FILENO))
		sbx_usage_error("an archive cannot go to a terminal; redirect it, or give -o FILE");
	if (sbx_client_stream_open(&call, call_on("export", invocation->operands[0], jv_object()),
				   err) < 0)
		return -1;
	if (path && sbx_draft_open(&draft, AT_FDCWD, path, 0600) < 0)
		return sbx_draft_fail(path, err);
	sbx_stream_sink(call.stream, SBX_STDOUT,
			path ? fcntl(draft.fd, F_DUPFD_CLOEXEC, 3) : STDOUT_FILENO);
	if (sbx_client_stream_run(&call, err) < 0)
		return -1;
	return path && sbx_draft_commit(&draft) < 0 ? sbx_draft_fail(path, err) : 0;
}

static jv for_table(jv image)
{
	const char *digits = sbx_digest_digits(sbx_json_text(image, "imageId"));
	jv row = jv_copy(image);

	if (digits)
		sbx_json_set(&row, "imageId", jv_string_sized(digits, SHORT_ID_SIZE));
	sbx_json_set(&row, "size",
		     jv_string_fmt("%.1fM", (double)sbx_json_integer(image, "bytes", 0) / 0x1p20));
	return row;
}

static int list(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	bool json = sbx_json_flag(invocation->options, "json");
	SBX_JSON images = jv_invalid();
	SBX_JSON rows = jv_array();

	if (sbx_client_list("image", invocation->args, "images", &images, err) < 0)
		return -1;
	SBX_JSON_EACH(image, images)
		sbx_json_append(&rows, json ? jv_copy(image.value) : for_table(image.value));
	sbx_print_rows(rows, json,
		       SBX_CHOICES("name", "imageId", "kind", "size", "owner", "createdAt"));
	return 0;
}

static int remove_images(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	int status = 0;

	for (char **name = invocation->operands; *name; name++)
		if (sbx_client_call(call_on("remove", *name, jv_copy(invocation->args)), NULL,
				    err) < 0)
			status = sbx_report(err);
	return status;
}

static int gc(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	(void)invocation;
	return sbx_client_call(sbx_call_make("image", "gc", NULL, jv_object()), NULL, err);
}

static const struct sbx_command commands[] = {
	{ "pull", "REF", "Fetch an image from its registry, and print its id.", pull, 1, 1 },
	{ "import", "FILE NAME", "Make an image of a root tar, docker save's or an OCI layout.",
	  import, 2, 2 },
	{ "export", "NAME", "Write an image or snapshot as an archive that Docker loads.", export,
	  1, 1,
	  .options = SBX_PARAMS({ "output", SBX_PATH, "Write to this file, and not to stdout.",
				  .option = "output", .value = "FILE", .letter = 'o' }) },
	{ "ls", NULL, "List images and snapshots.", list, .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "rm", "NAME...", "Remove images or snapshots.", remove_images, 1, -1, "image", "remove" },
	{ "gc", NULL, "Delete the layers that nothing uses.", gc },
	SBX_COMMAND_SERVE(serve),
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}
