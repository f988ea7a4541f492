/*
 * Unpacks an image's layers side by side. Each has two processes and a pipe: one gets the blob,
 * inflates and hashes it, while the other writes the files. So nothing is stored twice, and a layer
 * is trusted only once both have ended well.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "work.h"

#define LAYERS_AT_ONCE 4

/* In shared memory. */
struct slot {
	char folder[TEMPORARY_SIZE], digits[SBX_DIGEST_SIZE];
	int64_t bytes;
	pid_t pids[2];
};

struct batch {
	struct work *work;
	const struct layer *layers;
	size_t count;
	layer_source *source;
	void *data;
	struct slot *slots;
	int processes;
};

void work_tie(pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(1);
}

int work_folder(const struct work *work, char name[TEMPORARY_SIZE], struct sbx_error *err)
{
	static unsigned made;
	int fd;

	snprintf(name, TEMPORARY_SIZE, "%s%u", work->prefix, made++);
	fd = mkdirat(layers_fd, name, 0755) < 0
		     ? -1
		     : openat(layers_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? sbx_fail_errno(err, "make a folder for a layer") : fd;
}

int layer_open(jv layer)
{
	return openat(layers_fd, sbx_json_text(layer, "folder") ?: sbx_json_text(layer, "name"),
		      O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void note_failure(struct tally *tally, const struct sbx_error *err)
{
	if (!atomic_flag_test_and_set(&tally->failed))
		tally->failure = *err;
}

static int decode(const struct batch *batch, size_t index, int out_fd, struct sbx_error *err)
{
	const struct layer *layer = &batch->layers[index];
	SBX_AUTO(decoder_free) struct decoder *decoder = decoder_new(layer, out_fd);

	if (batch->source(batch->data, layer, decoder, err) < 0)
		return -1;
	return decoder_finish(decoder, batch->slots[index].digits, err);
}

/* A failure is noted while the pipe is open, so before the other side fails for want of us. */
static _Noreturn void run_side(const struct batch *batch, size_t index, int side, int ends[2],
			       int root_fd)
{
	const struct layer *layer = &batch->layers[index];
	struct sbx_error err;

	close(ends[!side]);
	if ((side ? decode(batch, index, ends[1], &err)
		  : unpack(batch->work, layer, ends[0], root_fd, &batch->slots[index].bytes,
			   &err)) == 0)
		_exit(0);
	if (layer->diff_id)
		sbx_error_wrap(&err, "layer %zu of %zu", index + 1, batch->count);
	note_failure(batch->work->tally, &err);
	_exit(1);
}

static int start_layer(struct batch *batch, size_t index, struct sbx_error *err)
{
	struct slot *slot = &batch->slots[index];
	SBX_FD int root_fd = work_folder(batch->work, slot->folder, err);
	pid_t parent = getpid();
	SBX_PAIR(ends);

	if (root_fd < 0)
		return -1;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "make a pipe");
	fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_SIZE);
	for (int side = 0; side < 2; side++) {
		pid_t pid = fork();

		if (pid < 0)
			return sbx_fail_errno(err, "start a process");
		if (pid == 0) {
			work_tie(parent);
			run_side(batch, index, side, ends, root_fd);
		}
		slot->pids[side] = pid;
		batch->processes++;
	}
	return 0;
}

static int await_one(struct batch *batch, struct sbx_error *err)
{
	int status = -1;
	pid_t pid = wait(&status);

	batch->processes--;
	for (size_t i = 0; i < 2 * batch->count; i++)
		if (batch->slots[i / 2].pids[i % 2] == pid)
			batch->slots[i / 2].pids[i % 2] = 0;
	return status ? sbx_fail(err, SBX_INTERNAL, "a process that unpacks was killed") : 0;
}

static int abandon(struct batch *batch, struct sbx_error *err)
{
	struct tally *tally = batch->work->tally;
	struct sbx_error later;

	note_failure(tally, err);
	for (size_t i = 0; i < 2 * batch->count; i++)
		if (batch->slots[i / 2].pids[i % 2])
			kill(batch->slots[i / 2].pids[i % 2], SIGKILL);
	while (batch->processes)
		await_one(batch, &later);
	if (tally->failure.code)
		*err = tally->failure;
	return -1;
}

/* An overlay takes a folder once. The topmost copy of a layer does all that the others would. */
static bool is_repeated(const struct batch *batch, size_t index)
{
	for (size_t above = index + 1; above < batch->count; above++)
		if (sbx_equal(batch->layers[above].diff_id, batch->layers[index].diff_id))
			return true;
	return false;
}

static int by_size(const void *a, const void *b, void *data)
{
	const struct layer *layers = data;
	int64_t first = layers[*(const size_t *)a].size, second = layers[*(const size_t *)b].size;

	return (first < second) - (first > second);
}

/* The largest first, since it ends last. */
static int run_batch(struct batch *batch, struct sbx_error *err)
{
	size_t order[SBX_LAYERS_MAX], wanted = 0;
	int64_t total = 0;

	for (size_t i = 0; i < batch->count; i++) {
		const char *digits = sbx_digest_digits(batch->layers[i].diff_id);
		struct slot *slot = &batch->slots[i];

		slot->bytes = digits ? sbx_json_integer(batch->work->layers, digits, -1) : -1;
		if (slot->bytes >= 0) {
			memcpy(slot->digits, digits, SBX_DIGEST_SIZE);
		} else if (!is_repeated(batch, i)) {
			order[wanted++] = i;
			total += SBX_MAX(batch->layers[i].size, 0);
		}
	}
	if (work_afford(batch->work, total, err) < 0)
		return -1;
	batch->work->tally->to_fetch = total;
	qsort_r(order, wanted, sizeof(*order), by_size, (void *)batch->layers);
	for (size_t started = 0; started < wanted || batch->processes;) {
		bool has_room = started < wanted && batch->processes <= 2 * (LAYERS_AT_ONCE - 1);

		if ((has_room ? start_layer(batch, order[started++], err) : await_one(batch, err)) <
		    0)
			return abandon(batch, err);
	}
	return 0;
}

int work_afford(const struct work *work, int64_t bytes, struct sbx_error *err)
{
	if (bytes <= work->room)
		return 0;
	if (work->room < IMAGE_BYTES_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"it is larger than the %.1f MiB that are left of the disk quota",
				(double)work->room / 0x1p20);
	return sbx_fail(err, SBX_LIMIT_EXCEEDED, "an image may take at most %d GiB",
			(int)(IMAGE_BYTES_MAX >> 30));
}

int layers_unpack(struct work *work, const struct layer *layers, size_t count, layer_source *source,
		  void *data, jv *unpacked, struct sbx_error *err)
{
	size_t size = count * sizeof(struct slot);
	struct slot *slots =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct batch batch = { work, layers, count, source, data, slots };
	int status;

	if (slots == MAP_FAILED)
		return sbx_fail_errno(err, "share memory");
	work->tally->bytes = work->tally->entries = 0;
	status = run_batch(&batch, err);
	for (size_t i = 0; status == 0 && i < count; i++)
		if (!is_repeated(&batch, i))
			sbx_json_append(
				unpacked,
				SBX_OBJECT({ "name", jv_string(slots[i].digits) },
					   { "bytes", sbx_json_of_integer(slots[i].bytes) },
					   { "folder", *slots[i].folder ? jv_string(slots[i].folder)
									: jv_invalid() }));
	munmap(slots, size);
	return status;
}

static int add_mending(const struct work *work, jv *layers, struct sbx_error *err)
{
	char folder[TEMPORARY_SIZE], id[SBX_UUID_SIZE];
	SBX_FD int fd = work_folder(work, folder, err);
	int mended = fd < 0 ? -1 : mend(*layers, fd, err);

	if (mended == 0)
		unlinkat(layers_fd, folder, AT_REMOVEDIR);
	if (mended <= 0)
		return mended;
	sbx_uuid_make(id);
	sbx_json_append(layers,
			SBX_OBJECT({ "name", jv_string(id) }, { "folder", jv_string(folder) },
				   { "bytes", sbx_json_of_integer(mended * BLOCK_BYTES) }));
	return 0;
}

int layers_settle(const struct work *work, jv unpacked, jv *settled, struct sbx_error *err)
{
	bool fresh = false;

	SBX_JSON_EACH(layer, unpacked) {
		SBX_FD int fd = layer_open(layer.value);

		if (fd < 0)
			return sbx_fail_errno(err, "open layer %s",
					      sbx_json_text(layer.value, "name"));
		/* An overlay does not heed this mark on a root. */
		if (folder_is_opaque(fd))
			sbx_json_replace(settled, jv_array());
		sbx_json_append(settled, jv_copy(layer.value));
	}
	if (add_mending(work, settled, err) < 0)
		return -1;
	if (sbx_json_size(*settled) > SBX_LAYERS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "it needs more than %d layers",
				SBX_LAYERS_MAX);
	SBX_JSON_EACH(layer, *settled)
		fresh |= sbx_json_has(layer.value, "folder");
	return fresh && syncfs(layers_fd) < 0 ? sbx_fail_errno(err, "write the layers to disk") : 0;
}
