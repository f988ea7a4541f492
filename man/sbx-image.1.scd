sbx-image(1)

# NAME

sbx-image - pull, import, export and collect the images of computers

# SYNOPSIS

*sbx-image pull* _REF_++
*sbx-image import* _FILE_ _NAME_++
*sbx-image export* [*-o* _FILE_] _NAME_++
*sbx-image ls* [*--json*]++
*sbx-image rm* [*--account* _A_] _NAME_...++
*sbx-image gc*++
*sbx-image serve* [*--check*]

# DESCRIPTION

An image is the root file system that a computer starts from, chosen with
*--image*; see *sbx-spawn*(1). Its layers are stored once, unpacked, and shared
by all images and computers that have them. A snapshot is an image that was made
of a computer.

A change happens whole or not at all. After a corrupt layer, a full disk, a
broken connection or a crash, the store is as it was.

# COMMANDS

*pull* _REF_
	Fetches an image from an OCI or Docker registry, and prints its id. Of
	several platforms it takes this machine's. Layers may be plain, gzip or
	zstd, and every digest is checked. A terminal shows its progress.

*import* _FILE_ _NAME_
	Makes an image, and prints its id. _FILE_, or *-* for stdin, is a tar of
	a root file system, of an OCI layout or from *docker save*, plain or
	compressed by gzip, zstd, xz or bzip2. It may also be an OCI layout's
	folder. Of several images in it, the one called _NAME_ is taken.

*export* [*-o*, *--output* _FILE_] _NAME_
	Writes an image or snapshot to stdout or _FILE_, as a tar that *import*,
	*docker load*, *podman load* and *skopeo* take. The layers are packed
	anew, so it gets another id. A snapshot of a computer on *host* holds only
	its changes, and has the label *sbx.base=host*: imported, it lies over that
	machine's *host*. *pull* refuses that label.

*ls* [*--json*]
	Lists images and snapshots. A size counts all layers, shared or not.

*rm* [*--account* _A_] _NAME_...
	Removes images or snapshots, and the layers that only they used. Computers
	keep theirs. The operator removes another's with *--account*.

*gc*
	Deletes the layers that no image, snapshot or computer uses. The service
	also does so unasked.

*serve* [*--check*]
	Runs the service, which starts by itself when it is first needed; see
	*sbx-services*(1).

# NAMES

A name is [_REGISTRY_/]_PATH_[:_TAG_][@sha256:_DIGEST_], as in Docker: *alpine*
is *docker.io/library/alpine:latest*. *host* is the built-in image. An image's
id, 12 or more of its digits, and a snapshot's id stand for a name.

A pull or import takes over its name. The image that had it is removed; a
snapshot stays, under its id.

# ACCOUNTS

The operator's images, imported snapshots included, are everyone's to use. Any
other image, and every snapshot, is its account's alone, and an account finds
its own before the operator's. To know a layer's digest is not to have it: an
account that lacks it must fetch it, even if it is stored.

The layers of an account, other than the operator's, count against its *disk*
quota in *sbx.json*(5). A token needs *--manage* for all but *ls*, and for
*export* also the capability *file*.

# REGISTRIES

*pull* logs in with what *docker login* has saved, credential helpers included.
Credentials go to the registry and to the token service that it names. They do
not follow a redirect to another host, and are neither stored nor recorded. The
image of a template is pulled with those of the service's own user.

A registry must have TLS, unless it is *localhost* or a loopback address. The
settings *upstream*, *direct*, *caFile* and *connectTimeout* of *sbx.json*(5)
apply; loopback never goes by the proxy.

Only the operator may pull from a private address, also by way of a redirect or
a token service. Where a name goes by *upstream*, that proxy resolves it, and so
must guard its own network.

A request that fails for a passing cause is tried 5 times, and a layer goes on
from where it broke off. Under 100 bytes a second for 30 s counts as broken.

# LAYERS

Files keep their owners, modes, times, hard links, capabilities and *user.\**
attributes, but for *user.overlay.\**. Device nodes are left out. An owner past
65535, or past the subordinate ids of a user's own service, becomes root.

An entry with *..* in its path is refused. Links are followed as if the layer
were the root. Where a layer leaves out a folder above its files, that folder
keeps the mode and owner that it has below; this may add a layer.

# EXIT STATUS

0, 1 on failure, 2 for a wrong call.

# LIMITS

[[ Layers of an image
:< 128
|  An image, unpacked
:  64 GiB and 4,000,000 entries, each counted in blocks of 4 KiB
|  Inflation of a layer
:  256 MiB, and 200 times what was read of it
|  A path
:  4,095 bytes and 256 parts
|  A manifest or config
:  4 MiB, of which 256 KiB are settings
|  For an account
:  4,096 images and snapshots; 8 pulls, imports and exports at once


Digests are SHA-256. Signatures are not checked. While it works, an import from
*docker save* or an OCI layout also takes the archive's size on disk.

# FILES

_$DOCKER_CONFIG/config.json_, or _~/.docker/config.json_
	Credentials.

_STATE/image/image.db_, _STATE/image/layers/_
	The store; see *sbx*(7).

# EXAMPLES

Make an image of a folder, and copy it as one would to another machine:

```
$ mkdir -p root/etc && echo hello >root/etc/motd
$ tar -c -C root . | sbx-image import - example.com/base:1
sha256:...
$ sbx-image export example.com/base:1 -o base.tar
$ sbx-image import base.tar copy
sha256:...
$ sbx-image rm example.com/base:1
$ sbx-image ls --json | jq -r .name
copy:latest
```

# SEE ALSO

*sbx*(7), *sbx-spawn*(1), *sbx-template*(5), *sbx.json*(5)
