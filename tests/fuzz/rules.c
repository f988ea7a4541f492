/* Hosts, rules and networks. The input is three lines, and each is tried as all of them. */
#include <arpa/inet.h>

#include "fuzz.h"
#include "lib/net/net.h"

#define LINES 3

static struct sbx_error err;

/* A host has one spelling, and so has an address: none hides in what passes for a name. */
static void check_spelling(const char *host)
{
	char again[SBX_HOST_SIZE];
	struct sbx_net address, back;
	struct sockaddr_storage socket_address;
	struct in_addr number;

	REQUIRE(host[0] && !host[strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")]);
	REQUIRE(sbx_host_parse(host, strlen(host), again, &err) == 0 && sbx_equal(host, again));
	if (!sbx_address_parse(host, &address)) {
		REQUIRE(!strchr(host, ':') && !inet_aton(host, &number));
		REQUIRE(host[0] != '.' && !strstr(host, "..") && host[strlen(host) - 1] != '.');
		return;
	}
	sbx_address_to(&address, 1, &socket_address);
	REQUIRE(sbx_address_from((struct sockaddr *)&socket_address, &back));
	REQUIRE(sbx_net_covers(&address, &back) && sbx_net_covers(&back, &address));
}

static void check_host(const char *bytes, size_t size)
{
	SBX_FREE char *copy = fuzz_copy(bytes, size);
	char host[SBX_HOST_SIZE];
	int port = 1;

	if (sbx_host_parse(copy, size, host, &err) == 0)
		check_spelling(host);
	if (sbx_authority_parse(copy, size, host, &port, &err) == 0)
		check_spelling(host);
	REQUIRE(port >= 1 && port <= 65535);
}

static bool read_rule(const char *line, int usual_ports, struct sbx_rule *rule)
{
	SBX_FREE char *text = NULL;
	struct sbx_rule again;

	if (sbx_rule_parse(line, usual_ports, rule, &err) < 0)
		return false;
	if (rule->host[0])
		check_spelling(rule->host);
	REQUIRE(rule->host[0] || (rule->below && strchr(line, '*')));
	text = sbx_rule_text(rule);
	REQUIRE(sbx_rule_parse(text, SBX_PORTS_WEB, &again, &err) == 0);
	REQUIRE(sbx_equal(again.host, rule->host) && again.below == rule->below &&
		again.port == rule->port);
	REQUIRE(sbx_rule_covers(rule, rule));
	return true;
}

static void check_secret(const char *line)
{
	SBX_FREE char *name = NULL;
	struct sbx_rule rule;

	if (sbx_secret_parse(line, &name, &rule, &err) < 0)
		return;
	check_spelling(rule.host);
	REQUIRE(name[0] && !strpbrk(name, "@=") && !rule.below && rule.port > 0);
}

/* The third rule lends a target. */
static void check_covering(const struct sbx_rule *wide, const struct sbx_rule *narrow,
			   const struct sbx_rule *third)
{
	SBX_FREE char *below = sbx_format("x.%s", third->host);
	SBX_FREE char *beside = sbx_format("x%s", third->host);
	const char *hosts[] = { third->host, below, beside };
	const int ports[] = { 22, 80, 443, SBX_MAX(third->port, 1) };

	REQUIRE(!third->host[0] || !sbx_rule_matches(third, beside, ports[3]));
	if (!sbx_rule_covers(wide, narrow))
		return;
	REQUIRE(!sbx_rule_covers(narrow, third) || sbx_rule_covers(wide, third));
	for (size_t h = 0; h < SBX_COUNT(hosts); h++)
		for (size_t p = 0; p < SBX_COUNT(ports); p++)
			REQUIRE(!sbx_rule_matches(narrow, hosts[h], ports[p]) ||
				sbx_rule_matches(wide, hosts[h], ports[p]));
}

/* Against a comparison bit by bit. */
static void check_nets(const struct sbx_net *wide, const struct sbx_net *narrow)
{
	bool covers = wide->family == narrow->family && wide->bits <= narrow->bits;

	REQUIRE(wide->bits <= (wide->family == AF_INET ? 32 : 128));
	for (int bit = 0; bit < wide->bits; bit++)
		covers &= !((wide->bytes[bit / 8] ^ narrow->bytes[bit / 8]) & 0x80 >> bit % 8);
	REQUIRE(sbx_net_covers(wide, narrow) == covers);
	REQUIRE(!covers || !sbx_address_is_private(wide) || sbx_address_is_private(narrow));
}

FUZZ_TARGET
{
	struct sbx_rule rules[2 * LINES];
	struct sbx_net nets[LINES];
	size_t rule_count = 0, net_count = 0;

	check_host(bytes, size);
	for (int i = 0; i < LINES; i++) {
		SBX_FREE char *line = fuzz_line(&bytes, &size);

		check_host(line, strlen(line));
		check_secret(line);
		rule_count += read_rule(line, SBX_PORTS_WEB, &rules[rule_count]);
		rule_count += read_rule(line, SBX_PORTS_ANY, &rules[rule_count]);
		net_count += sbx_net_parse(line, &nets[net_count], &err) == 0;
	}
	for (size_t a = 0; a < rule_count; a++)
		for (size_t b = 0; b < rule_count; b++)
			for (size_t c = 0; c < rule_count; c++)
				check_covering(&rules[a], &rules[b], &rules[c]);
	for (size_t a = 0; a < net_count; a++)
		for (size_t b = 0; b < net_count; b++)
			check_nets(&nets[a], &nets[b]);
}
