check_PROGRAMS = out/tests/bench-calls
out_tests_bench_calls_SOURCES = tests/bench/calls.c
out_tests_bench_calls_LDADD =

bench: all $(check_PROGRAMS)
	PATH="$(abs_builddir)/out/bin:$$PATH" $(srcdir)/tests/bench/run $(BENCH)

.PHONY: bench
