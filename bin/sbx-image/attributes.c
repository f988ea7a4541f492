/*
 * Owners, modes, times and extended attributes, between an archive and the store. Of the last only
 * a user's own and file capabilities pass: the others would steer the overlay, or the host.
 */
#include <archive_entry.h>
#include <endian.h>
#include <linux/capability.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include "lib/ids/ids.h"
#include "work.h"

#define XATTR_CAPABILITY "security.capability"

static bool passes(const char *name)
{
	return sbx_after(name, "user.") && !sbx_after(name, XATTR_OVERLAY);
}

static uid_t id_stored(int64_t id)
{
	struct sbx_ids ids = sbx_ids_stored();

	return ids.first + (id >= 0 && id < ids.count ? (uid_t)id : 0);
}

static int64_t id_in_image(uid_t stored)
{
	struct sbx_ids ids = sbx_ids_stored();

	return stored - ids.first < ids.count ? stored - ids.first : 0;
}

/* Revision 3 names the root that they hold under, so that they mean nothing on the host. */
static bool revise_capabilities(const void *value, size_t size, uint32_t revision,
				struct vfs_ns_cap_data *data)
{
	if (size != XATTR_CAPS_SZ_2 && size != XATTR_CAPS_SZ_3)
		return false;
	memcpy(data, value, XATTR_CAPS_SZ_2);
	data->magic_etc = htole32((le32toh(data->magic_etc) & VFS_CAP_FLAGS_EFFECTIVE) | revision);
	data->rootid = htole32(id_stored(0));
	return true;
}

static int restore_extended(int fd, struct archive_entry *entry)
{
	struct vfs_ns_cap_data data;
	const char *name;
	const void *value;
	size_t size;

	archive_entry_xattr_reset(entry);
	while (archive_entry_xattr_next(entry, &name, &value, &size) == 0) {
		if (passes(name) && fsetxattr(fd, name, value, size, 0) < 0)
			return -1;
		if (sbx_equal(name, XATTR_CAPABILITY) &&
		    revise_capabilities(value, size, VFS_CAP_REVISION_3, &data) &&
		    fsetxattr(fd, name, &data, XATTR_CAPS_SZ_3, 0) < 0)
			return -1;
	}
	return 0;
}

int attributes_restore(int fd, const char *name, struct archive_entry *entry)
{
	struct timespec time = { archive_entry_mtime(entry), archive_entry_mtime_nsec(entry) };
	struct timespec times[] = { time, time };
	uid_t uid = id_stored(archive_entry_uid(entry)), gid = id_stored(archive_entry_gid(entry));
	mode_t mode = archive_entry_perm(entry);

	if (name) {
		if (fchownat(fd, name, uid, gid, AT_SYMLINK_NOFOLLOW) < 0)
			return -1;
		return utimensat(fd, name, times, AT_SYMLINK_NOFOLLOW);
	}
	/* In this order: a change of owner clears setuid bits and capabilities. */
	if (fchown(fd, uid, gid) < 0 || restore_extended(fd, entry) < 0)
		return -1;
	/* A file is made with its ordinary bits. */
	if ((archive_entry_filetype(entry) == AE_IFDIR || mode & ~ACCESSPERMS) &&
	    fchmod(fd, mode) < 0)
		return -1;
	return futimens(fd, times);
}

static int save_extended(int fd, struct archive_entry *entry)
{
	static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
	ssize_t total = flistxattr(fd, names, sizeof(names)), size;
	struct vfs_ns_cap_data data;

	for (const char *name = names; name < names + SBX_MAX(total, 0); name += strlen(name) + 1) {
		if (!passes(name) && !sbx_equal(name, XATTR_CAPABILITY))
			continue;
		size = fgetxattr(fd, name, value, sizeof(value));
		if (size < 0)
			return -1;
		if (passes(name))
			archive_entry_xattr_add_entry(entry, name, value, (size_t)size);
		else if (revise_capabilities(value, (size_t)size, VFS_CAP_REVISION_2, &data))
			archive_entry_xattr_add_entry(entry, name, &data, XATTR_CAPS_SZ_2);
	}
	return total < 0 ? -1 : 0;
}

int attributes_save(int fd, const struct stat *st, struct archive_entry *entry)
{
	archive_entry_set_mode(entry, st->st_mode);
	archive_entry_set_uid(entry, id_in_image(st->st_uid));
	archive_entry_set_gid(entry, id_in_image(st->st_gid));
	archive_entry_set_mtime(entry, st->st_mtim.tv_sec, st->st_mtim.tv_nsec);
	return fd < 0 ? 0 : save_extended(fd, entry);
}

int attributes_plain(int fd)
{
	return fchown(fd, id_stored(0), id_stored(0)) < 0 ? -1 : fchmod(fd, 0755);
}

bool folder_is_opaque(int fd)
{
	char value;

	return fgetxattr(fd, XATTR_OPAQUE, &value, 1) == 1 && value == 'y';
}

void entry_free(struct archive_entry **entry)
{
	archive_entry_free(*entry);
}
