# With out/bin on PATH, man finds these too.
pages = out/share/man
man1_MANS = $(patsubst %,$(pages)/man1/sbx-%.1,audit authz cp desktop devd egressd exec image port route run \
	services spawn)
man1_MANS += $(pages)/man1/sbx-browser.1
man1_MANS += $(pages)/man1/sbx-cdprelay.1
man5_MANS = $(patsubst %,$(pages)/man5/%.5,sbx-policy sbx-template sbx.json)
man7_MANS = $(patsubst %,$(pages)/man7/%.7,sbx sbx-changes sbx-hacking sbx-performance sbx-protocol \
	sbx-security sbx-snapshot)
man8_MANS = $(pages)/man8/provider-native.8

noinst_PROGRAMS += out/man/reference
out_man_reference_SOURCES = man/reference.c
out_man_reference_LDADD = lib/libcore.a $(JQ_LIBS)

render = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SCDOC) <$< >$@.new && mv $@.new $@

$(pages)/man1/%: man/%.scd
	$(render)
$(pages)/man5/%: man/%.scd
	$(render)
$(pages)/man7/%: man/%.scd
	$(render)
$(pages)/man8/%: man/%.scd
	$(render)
$(pages)/man7/sbx-protocol.7: out/man/sbx-protocol.7.scd
	$(render)

out/man/sbx-protocol.7.scd: man/sbx-protocol.7.scd out/man/reference$(EXEEXT)
	$(AM_V_GEN)out/man/reference >$@.part && \
		$(SED) '/^; man\/reference.c/r $@.part' $< >$@ && rm $@.part

CLEANFILES += $(man1_MANS) $(man5_MANS) $(man7_MANS) $(man8_MANS) out/man/sbx-protocol.7.scd
EXTRA_DIST += $(patsubst %,man/%.scd,$(notdir $(man1_MANS) $(man5_MANS) $(man7_MANS) $(man8_MANS)))
