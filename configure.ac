AC_PREREQ([2.69])
AC_INIT([sbx], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([lib/tools.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED

PKG_CHECK_MODULES([UV], [libuv >= 1.43])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.38])
PKG_CHECK_MODULES([CRYPTO], [libcrypto >= 3.0])
PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5])
PKG_CHECK_MODULES([NET], [libssl libcares libpsl libidn2 libnftnl libmnl])
PKG_CHECK_MODULES([IMAGE], [libcurl >= 7.84 libarchive >= 3.6 libisal libzstd])
PKG_CHECK_MODULES([DESKTOP], [xcb xcb-res xcb-shm xcb-xkb xcb-xtest xkbcommon libisal])
PKG_CHECK_MODULES([GIT], [libgit2 >= 1.5])
dnl Debian 12 has llhttp's sources, and no library.
PKG_CHECK_MODULES([LLHTTP], [libllhttp >= 8], [], [
	AC_SUBST([LLHTTP_SOURCE_DIR], [/usr/share/llhttp])
	AS_IF([test ! -e $LLHTTP_SOURCE_DIR/llhttp.c], [AC_MSG_ERROR([llhttp is missing])])
	AC_SUBST([llhttp_objects], ['out/llhttp/llhttp.o out/llhttp/api.o out/llhttp/http.o'])
	LLHTTP_CFLAGS='-isystem /usr/share/include/llhttp'
	LLHTTP_LIBS=$llhttp_objects])
dnl libjq 1.6 has no pkg-config file.
AC_CHECK_HEADER([jq.h], [], [AC_MSG_ERROR([libjq's headers are missing])])
AC_CHECK_LIB([jq], [jq_halted], [AC_SUBST([JQ_LIBS], [-ljq])],
	[AC_MSG_ERROR([libjq 1.6 or later is missing])])
AC_CHECK_FUNC([mount_setattr], [], [AC_MSG_ERROR([glibc 2.36 or later is needed])])

AC_PATH_PROG([SCDOC], [scdoc])
AS_IF([test -z "$SCDOC"], [AC_MSG_ERROR([scdoc is missing])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
