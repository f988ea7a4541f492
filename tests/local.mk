check_PROGRAMS = out/tests/bench-calls
out_tests_bench_calls_SOURCES = tests/bench/calls.c
out_tests_bench_calls_LDADD =
check_PROGRAMS += out/tests/bench-tunnels
out_tests_bench_tunnels_SOURCES = tests/bench/tunnels.c
out_tests_bench_tunnels_LDADD =

check_PROGRAMS += out/tests/unit-conn out/tests/unit-egress out/tests/unit-text
out_tests_unit_conn_SOURCES = tests/unit/conn.c
out_tests_unit_egress_SOURCES = tests/unit/egress.c bin/sbx-egressd/hello.c \
	bin/sbx-egressd/names.c
out_tests_unit_egress_LDADD = lib/libhttp.a $(LLHTTP_LIBS) $(LDADD)
EXTRA_out_tests_unit_egress_DEPENDENCIES = $(llhttp_objects)
out_tests_unit_text_SOURCES = tests/unit/text.c

# Each target is built twice: with replay.c for make check, and with libFuzzer for make fuzz.
replay_sources = tests/fuzz/fuzz.h tests/fuzz/replay.c
check_PROGRAMS += out/tests/fuzz-dns out/tests/fuzz-hello out/tests/fuzz-http out/tests/fuzz-jwt \
	out/tests/fuzz-mask out/tests/fuzz-rules
out_tests_fuzz_dns_SOURCES = $(replay_sources) tests/fuzz/dns.c bin/sbx-egressd/names.c
out_tests_fuzz_hello_SOURCES = $(replay_sources) tests/fuzz/hello.c bin/sbx-egressd/hello.c
out_tests_fuzz_http_SOURCES = $(replay_sources) tests/fuzz/http.c
out_tests_fuzz_http_LDADD = lib/libhttp.a $(LLHTTP_LIBS) $(LDADD)
EXTRA_out_tests_fuzz_http_DEPENDENCIES = $(llhttp_objects)
out_tests_fuzz_jwt_SOURCES = $(replay_sources) tests/fuzz/jwt.c bin/sbx-egressd/jwt.c
out_tests_fuzz_mask_SOURCES = $(replay_sources) tests/fuzz/mask.c bin/sbx-egressd/mask.c
check_PROGRAMS += out/tests/fuzz-ignore out/tests/fuzz-record
out_tests_fuzz_ignore_SOURCES = $(replay_sources) tests/fuzz/ignore.c bin/sbx-changes/rules.c
out_tests_fuzz_record_SOURCES = $(replay_sources) tests/fuzz/record.c
out_tests_fuzz_rules_SOURCES = $(replay_sources) tests/fuzz/rules.c
check_PROGRAMS += out/tests/fuzz-challenge out/tests/fuzz-decode out/tests/fuzz-reference
out_tests_fuzz_challenge_SOURCES = $(replay_sources) tests/fuzz/challenge.c \
	bin/sbx-image/challenge.c
out_tests_fuzz_decode_SOURCES = $(replay_sources) tests/fuzz/decode.c bin/sbx-image/decode.c
out_tests_fuzz_decode_LDADD = $(LDADD) $(IMAGE_LIBS)
out_tests_fuzz_reference_SOURCES = $(replay_sources) tests/fuzz/reference.c

FUZZ = rules hello dns http jwt mask ignore record challenge decode reference
FUZZ_SECONDS = 30
fuzz_cc = clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
fuzz_headers = config.h $(wildcard $(addprefix $(srcdir)/,lib/*.h lib/*/*.h bin/sbx-egressd/*.h \
	bin/sbx-image/*.h tests/fuzz/*.h))
fuzz_objects = $(patsubst %,out/fuzz/obj/%.o,$(addprefix lib/,base error id json json-text text \
	file http/http net/address net/rule service/digest service/reference tree/record) bin/sbx-changes/rules \
	$(addprefix bin/sbx-egressd/,hello jwt mask names) \
	$(addprefix bin/sbx-image/,challenge decode)) \
	$(llhttp_objects:out/%=out/fuzz/obj/%)

out/fuzz/obj/%.o: $(srcdir)/%.c $(fuzz_headers)
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(fuzz_cc) -std=gnu11 $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) \
		-U_FORTIFY_SOURCE -c -o $@ $<

out/fuzz/obj/llhttp/%.o: $(LLHTTP_SOURCE_DIR)/%.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(fuzz_cc) $(LLHTTP_CFLAGS) -w -c -o $@ $<

out/fuzz/parsers.a: $(fuzz_objects)
	$(AM_V_AR)rm -f $@ && $(AR) crs $@ $^

$(addprefix out/fuzz/,$(FUZZ)): out/fuzz/%: out/fuzz/obj/tests/fuzz/%.o out/fuzz/parsers.a
	$(AM_V_CCLD)$(fuzz_cc) -o $@ $^ $(filter-out %.o,$(LLHTTP_LIBS)) $(NET_LIBS) $(CRYPTO_LIBS) \
		$(JQ_LIBS) $(IMAGE_LIBS)

fuzz: $(addprefix out/fuzz/,$(FUZZ))
	$(with_build) $(srcdir)/tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ)

clean-local:
	rm -rf out/fuzz

EXTRA_DIST += tests .clang-format .clang-tidy .eslintrc.json
# A build in the checkout leaves its own files among the tests.
dist-hook:
	find "$(distdir)/tests" \( -name '*.o' -o -name .deps -o -name .dirstamp \
		-o -name node_modules \) -prune -exec rm -rf {} +

with_build = SBX_BUILD="$(abs_builddir)" PATH="$(abs_builddir)/out/bin:$$PATH"

# SUITES names some of tests/*.bats, without the ending; BENCH, some of tests/bench/rows.
check-local: $(check_PROGRAMS)
	$(with_build) $(srcdir)/tests/run $(SUITES)

check-full: all $(check_PROGRAMS)
	$(with_build) SBX_TEST_FULL=1 $(srcdir)/tests/run $(SUITES)

bench: all $(check_PROGRAMS)
	$(with_build) $(srcdir)/tests/bench/run $(BENCH)

files_named = $(shell cd $(srcdir) && find bin lib man tests -name node_modules -prune -o \
	-name '$(1)' -print)
c_files = $(call files_named,*.[ch])
scripts = $(shell cd $(srcdir) && grep -rlE '^#!.*(sh|bats)$$|^# shellcheck shell=' \
	--exclude-dir=node_modules quickstart .ci systemd tests)

lint: $(addprefix tidy/,$(filter %.c,$(c_files)))
	cd $(srcdir) && clang-format --dry-run --Werror $(c_files)
	cd $(srcdir) && shellcheck --external-sources $(scripts)
	cd $(srcdir) && NODE_PATH=/usr/share/nodejs eslint --format unix $(call files_named,*.js)
	tsc --project $(srcdir)/bin/sbx-browser/page

tidy/%: $(BUILT_SOURCES)
	@clang-tidy --quiet $(srcdir)/$* -- -std=gnu11 $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) 2>/dev/null

.PHONY: check-full bench fuzz lint
