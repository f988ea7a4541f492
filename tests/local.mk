check_PROGRAMS = out/tests/bench-calls
out_tests_bench_calls_SOURCES = tests/bench/calls.c
out_tests_bench_calls_LDADD =
check_PROGRAMS += out/tests/bench-tunnels
out_tests_bench_tunnels_SOURCES = tests/bench/tunnels.c
out_tests_bench_tunnels_LDADD =

check_PROGRAMS += out/tests/unit-conn out/tests/unit-text
out_tests_unit_conn_SOURCES = tests/unit/conn.c
out_tests_unit_text_SOURCES = tests/unit/text.c

EXTRA_DIST += tests .clang-format .clang-tidy .eslintrc.json
# A build in the checkout leaves its own files among the tests.
dist-hook:
	find "$(distdir)/tests" \( -name '*.o' -o -name .deps -o -name .dirstamp \) -prune \
		-exec rm -rf {} +

with_build = SBX_BUILD="$(abs_builddir)" PATH="$(abs_builddir)/out/bin:$$PATH"

# SUITES names some of tests/*.bats, without the ending; BENCH, some of tests/bench/rows.
check-local: $(check_PROGRAMS)
	$(with_build) $(srcdir)/tests/run $(SUITES)

check-full: all $(check_PROGRAMS)
	$(with_build) SBX_TEST_FULL=1 $(srcdir)/tests/run $(SUITES)

bench: all $(check_PROGRAMS)
	$(with_build) $(srcdir)/tests/bench/run $(BENCH)

c_files = $(shell cd $(srcdir) && find bin lib man tests -name '*.[ch]')
scripts = $(shell cd $(srcdir) && grep -rlE '^#!.*(sh|bats)$$|^# shellcheck shell=' \
	quickstart .ci systemd tests)

lint: $(addprefix tidy/,$(filter %.c,$(c_files)))
	cd $(srcdir) && clang-format --dry-run --Werror $(c_files)
	cd $(srcdir) && shellcheck --external-sources $(scripts)
	cd $(srcdir) && NODE_PATH=/usr/share/nodejs eslint --format unix tests

tidy/%: $(BUILT_SOURCES)
	@clang-tidy --quiet $(srcdir)/$* -- -std=gnu11 $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) 2>/dev/null

.PHONY: check-full bench lint
