# For suites that need the build itself, and not just its programs.
# shellcheck shell=bash

# in_build ARGUMENT...: runs make there, apart from the make that runs us.
in_build() { MAKEFLAGS='' make --silent --no-print-directory -C "$SBX_BUILD" "$@"; }

# configured VARIABLE: its value in the Makefile.
configured() { in_build --eval "show: ; @echo \$($1)" show; }

# stage DIR: installs beneath it.
stage() { in_build install DESTDIR="$1" >/dev/null; }
