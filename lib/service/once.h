/* Keeps a service's calls that carry a key from running twice, across its restarts. */
#pragma once

#include "lib/server.h"
#include "lib/service/db.h"

/* Part of the service's migrations. */
#define SBX_ONCE_SCHEMA                                                              \
	"CREATE TABLE once (callKey TEXT PRIMARY KEY, fingerprint INTEGER NOT NULL," \
	" at INTEGER NOT NULL, reply JSON_TEXT); CREATE INDEX once_by_age ON once (at)"

/* Runs the handler unless the key has been seen. A result that holds a token is not kept. */
int sbx_once(struct sbx_db *db, sbx_handler *handler, struct sbx_request *request,
	     struct sbx_error *err);
