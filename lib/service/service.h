/* What every service does the same way: its socket, its lock, readiness, reload and stopping. */
#pragma once

#include "lib/options.h"
#include "lib/server.h"

struct sbx_service {
	/* Without "sbx-". */
	const char *name;
	/* A service that only our own programs call gives routes; the router, a server. */
	const struct sbx_route *routes;
	const struct sbx_server *server;
	int (*start)(struct sbx_error *err);
	/* Optional: reads all configuration now, and fails on the first fault. */
	int (*check)(struct sbx_error *err);
	/* Optional. A service must be able to do without. */
	void (*stop)(void);
};

#define SBX_OPTION_CHECK                                                              \
	{                                                                             \
		"check", SBX_BOOL, "Only check the configuration.", .option = "check" \
	}
#define SBX_COMMAND_SERVE(function)                                              \
	{                                                                        \
		"serve", NULL, "Run as a service, in the foreground.", function, \
			.options = SBX_PARAMS(SBX_OPTION_CHECK)                  \
	}

/* The umask, signals and limits of any process that serves. */
void sbx_service_prepare(void);
int sbx_service_run(const struct sbx_service *service, const struct sbx_invocation *invocation,
		    struct sbx_error *err);
/* Whether systemd started this service. */
bool sbx_service_managed(void);
