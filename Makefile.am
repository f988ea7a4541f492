# Programs are built into out/, which has the shape of an installation.

AM_CPPFLAGS = -I$(srcdir) -I$(builddir)/out -include config.h -D_FORTIFY_SOURCE=2 $(GIT_CFLAGS) \
	-DSBX_BINDIR='"$(bindir)"' -DSBX_LIBEXECDIR='"$(pkglibexecdir)"' \
	-DSBX_SYSCONFDIR='"$(sysconfdir)"' \
	$(UV_CFLAGS) $(SQLITE_CFLAGS) $(CRYPTO_CFLAGS) $(SECCOMP_CFLAGS) $(NET_CFLAGS) $(LLHTTP_CFLAGS) \
	$(IMAGE_CFLAGS) $(DESKTOP_CFLAGS)
# Tables leave out the members that are zero.
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wno-missing-field-initializers -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes $(WERROR) -fstack-protector-strong \
	-fno-plt -ffunction-sections -fdata-sections
# Start-up is most of what a client costs, so a program keeps only the libraries that it uses.
AM_LDFLAGS = -Wl,--as-needed,--gc-sections,-z,relro,-z,now
ARFLAGS = cr

noinst_LIBRARIES = lib/libcore.a lib/libnet.a lib/libclient.a lib/libservice.a lib/libtree.a \
	lib/libhelper.a lib/libids.a lib/libhttp.a
lib_libcore_a_SOURCES = lib/base.c lib/base.h lib/call.c lib/call.h lib/child.c lib/child.h \
	lib/conn.c lib/conn.h lib/error.c lib/error.h lib/file.c lib/file.h lib/id.c lib/id.h \
	lib/json-text.c lib/json.c lib/json.h lib/launch.c lib/launch.h lib/limits.h lib/loop.c \
	lib/loop.h lib/options.c lib/options.h lib/paths.c lib/paths.h lib/rpc.c lib/rpc.h \
	lib/schema.c lib/schema.h lib/server.c lib/server.h lib/sock.c lib/sock.h lib/stream.c \
	lib/stream.h lib/text.c lib/text.h lib/tools-egress.c lib/tools-image.c lib/tools-machine.c \
	lib/tools-computer.c lib/mount.c lib/mount.h lib/tools-manage.c lib/tools-browser.c \
	lib/tools-desktop.c lib/tools.c lib/tools.h lib/undo.h lib/worker.c \
	lib/tools-changes.c lib/worker.h
lib_libclient_a_SOURCES = lib/client/attach.c lib/client/changes.h lib/client/client.c \
	lib/client/client.h lib/client/egress.c lib/client/manage.c lib/client/mounts.c \
	lib/client/print.c
lib_libhelper_a_SOURCES = lib/helper/guest.c lib/helper/helper.c lib/helper/helper.h
lib_libhttp_a_SOURCES = lib/http/http.c lib/http/http.h
lib_libids_a_SOURCES = lib/ids/ids.c lib/ids/ids.h
lib_libnet_a_SOURCES = lib/net/address.c lib/net/guest.h lib/net/net.h lib/net/rule.c
lib_libservice_a_SOURCES = lib/service/config.c lib/service/config.h lib/service/db.c \
	lib/service/db.h lib/service/digest.c lib/service/digest.h lib/service/intake.c \
	lib/service/intake.h lib/service/once.c lib/service/once.h lib/service/service.c \
	lib/service/service.h lib/service/images.c lib/service/images.h lib/service/reference.c
lib_libtree_a_SOURCES = lib/tree/draft.c lib/tree/format.h lib/tree/pack.c lib/tree/path.c \
	lib/tree/record.c lib/tree/record.h lib/tree/scan.c lib/tree/scan.h \
	lib/tree/tree.h lib/tree/unpack.c lib/tree/walk.c

LDADD = lib/libhelper.a lib/libclient.a lib/libservice.a lib/libtree.a lib/libids.a lib/libnet.a lib/libcore.a \
	$(NET_LIBS) $(SQLITE_LIBS) $(CRYPTO_LIBS) $(SECCOMP_LIBS) $(UV_LIBS) $(JQ_LIBS)

bin_PROGRAMS =

bin_PROGRAMS += out/bin/sbx-audit
out_bin_sbx_audit_SOURCES = bin/sbx-audit/audit.h bin/sbx-audit/intake.c \
	bin/sbx-audit/list.c bin/sbx-audit/main.c bin/sbx-audit/meter.c bin/sbx-audit/query.c \
	bin/sbx-audit/retain.c bin/sbx-audit/sinks.c bin/sbx-audit/store.c bin/sbx-audit/verify.c

bin_PROGRAMS += out/bin/sbx-authz
out_bin_sbx_authz_SOURCES = bin/sbx-authz/authz.h bin/sbx-authz/ceiling.c \
	bin/sbx-authz/check.c bin/sbx-authz/decide.c bin/sbx-authz/judge.c bin/sbx-authz/main.c \
	bin/sbx-authz/policy.c bin/sbx-authz/reach.c bin/sbx-authz/tokens.c

bin_PROGRAMS += out/bin/sbx-cdprelay
out_bin_sbx_cdprelay_SOURCES = bin/sbx-cdprelay/cdprelay.h bin/sbx-cdprelay/handshake.c \
	bin/sbx-cdprelay/main.c bin/sbx-cdprelay/relay.c bin/sbx-cdprelay/roster.c \
	bin/sbx-cdprelay/visit.c
out_bin_sbx_cdprelay_LDADD = lib/libhttp.a $(LLHTTP_LIBS) $(LDADD)
EXTRA_out_bin_sbx_cdprelay_DEPENDENCIES = $(llhttp_objects)

bin_PROGRAMS += out/bin/sbx-browser
out_bin_sbx_browser_SOURCES = bin/sbx-browser/action.c bin/sbx-browser/browser.h \
	bin/sbx-browser/cdp.c bin/sbx-browser/chromium.c bin/sbx-browser/clipboard.c \
	bin/sbx-browser/console.c \
	bin/sbx-browser/dialog.c bin/sbx-browser/download.c bin/sbx-browser/evaluate.c \
	bin/sbx-browser/events.c bin/sbx-browser/frame.c bin/sbx-browser/main.c \
	bin/sbx-browser/navigate.c bin/sbx-browser/profile.c bin/sbx-browser/screencast.c \
	bin/sbx-browser/screenshot.c bin/sbx-browser/session.c bin/sbx-browser/settle.c \
	bin/sbx-browser/tab.c bin/sbx-browser/target.c bin/sbx-browser/describe.c \
	bin/sbx-browser/element.h bin/sbx-browser/fields.c bin/sbx-browser/input.c \
	bin/sbx-browser/keys.c bin/sbx-browser/pointer.c bin/sbx-browser/script.c \
	bin/sbx-browser/snapshot.c

bin_PROGRAMS += out/bin/sbx-cp
out_bin_sbx_cp_SOURCES = bin/sbx-cp/main.c

bin_PROGRAMS += out/bin/sbx-desktop
out_bin_sbx_desktop_SOURCES = bin/sbx-desktop/chord.c bin/sbx-desktop/desktop.h \
	bin/sbx-desktop/display.c bin/sbx-desktop/focus.c bin/sbx-desktop/input.c \
	bin/sbx-desktop/keymap.c bin/sbx-desktop/launch.c bin/sbx-desktop/main.c \
	bin/sbx-desktop/png.c bin/sbx-desktop/screenshot.c bin/sbx-desktop/settle.c \
	bin/sbx-desktop/view.c bin/sbx-desktop/windows.c bin/sbx-desktop/xvfb.c
out_bin_sbx_desktop_LDADD = $(LDADD) $(DESKTOP_LIBS)

bin_PROGRAMS += out/bin/sbx-devd
out_bin_sbx_devd_SOURCES = bin/sbx-devd/activity.c bin/sbx-devd/backlog.c \
	bin/sbx-devd/confine.c bin/sbx-devd/content.c bin/sbx-devd/devd.h bin/sbx-devd/egress.c \
	bin/sbx-devd/entries.c bin/sbx-devd/exec.c bin/sbx-devd/family.c bin/sbx-devd/helpers.c \
	bin/sbx-devd/job.c bin/sbx-devd/keys.c bin/sbx-devd/main.c bin/sbx-devd/pipes.c \
	bin/sbx-devd/port.c bin/sbx-devd/process.c bin/sbx-devd/trees.c

bin_PROGRAMS += out/bin/sbx-egressd
out_bin_sbx_egressd_SOURCES = bin/sbx-egressd/accept.c bin/sbx-egressd/account.c \
	bin/sbx-egressd/authority.c bin/sbx-egressd/commands.c bin/sbx-egressd/computers.c \
	bin/sbx-egressd/dial.c bin/sbx-egressd/egressd.h bin/sbx-egressd/end.c \
	bin/sbx-egressd/exchange.c bin/sbx-egressd/farewell.c bin/sbx-egressd/flow.c \
	bin/sbx-egressd/flow.h bin/sbx-egressd/gate.c bin/sbx-egressd/hello.c \
	bin/sbx-egressd/exchange.h bin/sbx-egressd/intercept.c \
	bin/sbx-egressd/issue.c bin/sbx-egressd/jwt.c bin/sbx-egressd/listen.c \
	bin/sbx-egressd/main.c bin/sbx-egressd/mask.c bin/sbx-egressd/names.c \
	bin/sbx-egressd/proxy.c bin/sbx-egressd/reactor.c bin/sbx-egressd/record.c \
	bin/sbx-egressd/resolve.c bin/sbx-egressd/rules.c bin/sbx-egressd/secrets.c \
	bin/sbx-egressd/settings.c bin/sbx-egressd/source.c bin/sbx-egressd/store.c \
	bin/sbx-egressd/tokens.c bin/sbx-egressd/tunnel.c
out_bin_sbx_egressd_LDADD = lib/libhttp.a $(LLHTTP_LIBS) $(LDADD)
EXTRA_out_bin_sbx_egressd_DEPENDENCIES = $(llhttp_objects)

bin_PROGRAMS += out/bin/sbx-exec
out_bin_sbx_exec_SOURCES = bin/sbx-exec/main.c

bin_PROGRAMS += out/bin/sbx-image
out_bin_sbx_image_SOURCES = bin/sbx-image/attributes.c bin/sbx-image/challenge.c \
	bin/sbx-image/collect.c bin/sbx-image/credentials.c bin/sbx-image/decode.c \
	bin/sbx-image/export.c bin/sbx-image/http.c bin/sbx-image/image.h bin/sbx-image/import.c \
	bin/sbx-image/job.c bin/sbx-image/layers.c bin/sbx-image/main.c bin/sbx-image/manifest.c \
	bin/sbx-image/mend.c bin/sbx-image/pack.c bin/sbx-image/pull.c bin/sbx-image/registry.h \
	bin/sbx-image/serve.c bin/sbx-image/store.c bin/sbx-image/unpack.c bin/sbx-image/work.h
out_bin_sbx_image_LDADD = $(LDADD) $(IMAGE_LIBS)

bin_PROGRAMS += out/bin/sbx-port
out_bin_sbx_port_SOURCES = bin/sbx-port/main.c

bin_PROGRAMS += out/bin/sbx-route
out_bin_sbx_route_SOURCES = bin/sbx-route/authz.c bin/sbx-route/call.c \
	bin/sbx-route/client.c bin/sbx-route/filter.c bin/sbx-route/grant.c bin/sbx-route/link.c \
	bin/sbx-route/main.c bin/sbx-route/record.c bin/sbx-route/relay.c bin/sbx-route/route.h \
	bin/sbx-route/target.c bin/sbx-route/watch.c

bin_PROGRAMS += out/bin/sbx-run
out_bin_sbx_run_SOURCES = bin/sbx-run/main.c

bin_PROGRAMS += out/bin/sbx-services
out_bin_sbx_services_SOURCES = bin/sbx-services/main.c

bin_PROGRAMS += out/bin/sbx-spawn
out_bin_sbx_spawn_SOURCES = bin/sbx-spawn/audit.c bin/sbx-spawn/boot.c \
	bin/sbx-spawn/bounds.c bin/sbx-spawn/changes.c bin/sbx-spawn/commands.c \
	bin/sbx-spawn/computer.c bin/sbx-spawn/create.c bin/sbx-spawn/describe.c \
	bin/sbx-spawn/disk.c bin/sbx-spawn/egress.c bin/sbx-spawn/events.c \
	bin/sbx-spawn/lifecycle.c bin/sbx-spawn/lifetime.c bin/sbx-spawn/main.c \
	bin/sbx-spawn/order.c bin/sbx-spawn/pool.c bin/sbx-spawn/provider.c \
	bin/sbx-spawn/reconcile.c bin/sbx-spawn/registry.c bin/sbx-spawn/snapshot.c \
	bin/sbx-spawn/spawn.h bin/sbx-spawn/task.c bin/sbx-spawn/template.c bin/sbx-spawn/volume.c \
	bin/sbx-spawn/warm.c bin/sbx-spawn/watch.c

pkglibexec_PROGRAMS = out/libexec/sbx/provider-native
out_libexec_sbx_provider_native_SOURCES = bin/provider-native/base.c \
	bin/provider-native/capture.c bin/provider-native/cgroup.c bin/provider-native/changes.c \
	bin/provider-native/changes.h bin/provider-native/copy.c bin/provider-native/create.c \
	bin/provider-native/files.c bin/provider-native/filter.c bin/provider-native/freeze.c \
	bin/provider-native/guest.c bin/provider-native/hierarchy.c bin/provider-native/idmap.c \
	bin/provider-native/init.c bin/provider-native/limits.c bin/provider-native/main.c \
	bin/provider-native/manifest.c bin/provider-native/mounts.c bin/provider-native/native.h \
	bin/provider-native/network.c bin/provider-native/overlay.c bin/provider-native/record.c \
	bin/provider-native/rootfs.c bin/provider-native/skeleton.c bin/provider-native/snapshot.c

bin_PROGRAMS += out/bin/sbx-changes
out_bin_sbx_changes_SOURCES = bin/sbx-changes/apply.c bin/sbx-changes/bundle.c bin/sbx-changes/changes.h \
	bin/sbx-changes/fetch.c bin/sbx-changes/host.c bin/sbx-changes/ignore.c bin/sbx-changes/judge.c \
	bin/sbx-changes/main.c bin/sbx-changes/mount.c bin/sbx-changes/objects.c bin/sbx-changes/patch.c \
	bin/sbx-changes/refs.c bin/sbx-changes/repository.c bin/sbx-changes/rules.c bin/sbx-changes/rules.h \
	bin/sbx-changes/save.c bin/sbx-changes/select.c lib/client/changes.h
out_bin_sbx_changes_LDADD = $(LDADD) $(GIT_LIBS)

# Makes a C string of the files.
embed = $(AM_V_GEN)$(MKDIR_P) out && $(SED) 's/["\\?]/\\&/g; s/.*/"&\\n"/' $^ >$@

BUILT_SOURCES = $(patsubst %,out/%-template.h,default browser desktop)
out/%-template.h: etc/templates/%.json
	$(embed)

# One script, in which a file may use at once what those before it define.
BUILT_SOURCES += out/page-script.h
out/page-script.h: $(patsubst %,bin/sbx-browser/page/%.js,dom roles names tree print aim \
	fields serve)
	$(embed)

# Where the distribution ships llhttp as sources, they are compiled as they are.
out/llhttp/%.o: $(LLHTTP_SOURCE_DIR)/%.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) $(LLHTTP_CFLAGS) $(CFLAGS) -w -c -o $@ $<

CLEANFILES = $(BUILT_SOURCES) $(llhttp_objects)
EXTRA_DIST = CHANGELOG.md LICENSE README.md quickstart etc bin/sbx-browser/page

policiesdir = $(docdir)/policies
policies_DATA = etc/policies/no-local.jq etc/policies/read-only.jq etc/policies/small-computers.jq

noinst_PROGRAMS =

include man/local.mk
include systemd/local.mk
include tests/local.mk
