/* Hosts, rules and addresses, each in its one spelling. All input is hostile. */
#pragma once

#include <sys/socket.h>

#include "lib/json.h"

#define SBX_HOST_SIZE 254

/* Lower case and ASCII, without a final dot or brackets; an address as inet_ntop() writes it. */
int sbx_host_parse(const char *text, size_t size, char host[SBX_HOST_SIZE], struct sbx_error *err);
/* HOST[:PORT]. Without a port, *port stays as it is. */
int sbx_authority_parse(const char *text, size_t size, char host[SBX_HOST_SIZE], int *port,
			struct sbx_error *err);

enum { SBX_PORTS_WEB = 0, SBX_PORTS_ANY = -1 };

struct sbx_rule {
	/* With `below`, also all names under it; if it is empty then, everything. */
	char host[SBX_HOST_SIZE];
	bool below;
	int port;
};

/* `usual_ports` are those of a rule that names none. */
int sbx_rule_parse(const char *text, int usual_ports, struct sbx_rule *rule, struct sbx_error *err);
/* Allocates. It reads back the same with SBX_PORTS_WEB. */
char *sbx_rule_text(const struct sbx_rule *rule);
bool sbx_rule_matches(const struct sbx_rule *rule, const char *host, int port);
bool sbx_rule_covers(const struct sbx_rule *wide, const struct sbx_rule *narrow);
/* Whether the section "egress" of sbx.json has a connection go by its upstream proxy. */
bool sbx_upstream_for(jv egress, const char *host, int port);
/* NAME@HOST[:PORT]: one host, and by default port 443. *name is allocated. */
int sbx_secret_parse(const char *text, char **name, struct sbx_rule *rule, struct sbx_error *err);

/* An address is a network with all its bits. An IPv4 address has its bytes first. */
struct sbx_net {
	sa_family_t family;
	uint8_t bits, bytes[16];
};

/* Of a host that has been parsed. */
bool sbx_address_parse(const char *host, struct sbx_net *address);
bool sbx_address_from(const struct sockaddr *socket_address, struct sbx_net *address);
socklen_t sbx_address_to(const struct sbx_net *address, int port, struct sockaddr_storage *out);
int sbx_net_parse(const char *text, struct sbx_net *net, struct sbx_error *err);
bool sbx_net_covers(const struct sbx_net *wide, const struct sbx_net *narrow);
/* Not on the public internet, or a way to write an address that is not. */
bool sbx_address_is_private(const struct sbx_net *address);
