units = sbx.target sbx-computers.service sbx-provider-native.socket sbx-provider-native@.service \
	$(foreach name,route authz audit spawn egressd image,sbx-$(name).socket sbx-$(name).service)
unit_parts = $(wildcard $(srcdir)/systemd/*.part)

systemunitdir = $(prefix)/lib/systemd/system
userunitdir = $(prefix)/lib/systemd/user
sysusersdir = $(prefix)/lib/sysusers.d
tmpfilesdir = $(prefix)/lib/tmpfiles.d
systemunit_DATA = $(units:%=out/systemd/system/%)
userunit_DATA = $(units:%=out/systemd/user/%)
sysusers_DATA = out/systemd/sysusers/sbx.conf
tmpfiles_DATA = out/systemd/tmpfiles/sbx.conf

# $(call unit,SCOPE,RUNDIR,ENVIRONMENT)
unit = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(srcdir)/systemd/assemble $1 $(@F) >$@.in && \
	$(SED) -e 's|@bindir[@]|$(bindir)|; s|@pkglibexecdir[@]|$(pkglibexecdir)|' \
	-e 's|@rundir[@]|$2|; s|@environment[@]|$3|' $@.in >$@ && rm $@.in

out/systemd/system/%: systemd/%.in $(unit_parts) Makefile
	$(call unit,system,/run/sbx,SBX_SYSTEM=1)
out/systemd/user/%: systemd/%.in $(unit_parts) Makefile
	$(call unit,user,%h/.local/state/sbx/run,XDG_STATE_HOME=%h/.local/state SBX_HOME=)
out/systemd/%/sbx.conf: systemd/%.conf
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@

CLEANFILES += $(systemunit_DATA) $(userunit_DATA) $(sysusers_DATA) $(tmpfiles_DATA)
EXTRA_DIST += systemd
