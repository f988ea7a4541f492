/* The exchange of one HTTP request for its response. */
#pragma once

#include "flow.h"
#include "lib/http/http.h"

struct exchange {
	struct sbx_http request, response;
	/* Where the path begins in the request's target. */
	size_t path_at;
	/* It asks to leave HTTP; it is not the first on the server's connection. */
	bool upgrading, reused;
	/* The client's connection ends after this. */
	bool closing;
};
