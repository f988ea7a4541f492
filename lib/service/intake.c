/* Opens a connection on which sbx-audit takes records. */
#include "lib/service/intake.h"

#include "lib/launch.h"

struct sbx_conn *sbx_intake_open(const struct sbx_conn_ops *ops, struct sbx_error *err)
{
	static const char opening[] = "{\"op\":\"append\"}";
	int fd = sbx_launch_connect("audit", err);
	struct sbx_conn *conn = fd < 0 ? NULL : sbx_conn_new(fd, SBX_KIB(64), ops, NULL);

	if (conn)
		sbx_conn_send_text(conn, opening, strlen(opening));
	return conn;
}
