/* Spells hosts and rules one way, and matches the one against the other. Trusts no text. */
#include <arpa/inet.h>
#include <ctype.h>
#include <idn2.h>

#include "lib/net/net.h"
#include "lib/text.h"

static int refuse_host(const char *text, size_t size, struct sbx_error *err)
{
	return sbx_fail(err, SBX_INVALID_REQUEST, "\"%.*s\" is not a host name or address",
			(int)SBX_MIN(size, 100), text);
}

static bool spell_name(const char *text, char host[SBX_HOST_SIZE])
{
	size_t size = strlen(text), label = 0;

	size -= size && text[size - 1] == '.';
	if (size >= SBX_HOST_SIZE)
		return false;
	for (size_t at = 0; at < size; at++) {
		unsigned char c = (unsigned char)text[at];

		if (c == '.' ? !label : (!isalnum(c) && c != '-' && c != '_') || label == 63)
			return false;
		label = c == '.' ? 0 : label + 1;
		host[at] = (char)tolower(c);
	}
	host[size] = '\0';
	return label > 0;
}

static bool spell_international(const char *text, char host[SBX_HOST_SIZE])
{
	uint8_t *ascii = NULL;
	bool valid = idn2_lookup_u8((const uint8_t *)text, &ascii,
				    IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) == IDN2_OK &&
		     spell_name((char *)ascii, host);

	idn2_free(ascii);
	return valid;
}

/* As in a browser, what ends in a number is an address: 2130706433 and 0177.1 are 127.0.0.1. */
static bool spell_number(char host[SBX_HOST_SIZE])
{
	const char *dot = strrchr(host, '.'), *last = dot ? dot + 1 : host;
	const char *hex = sbx_after(last, "0x");
	struct in_addr address;

	if (hex ? hex[strspn(hex, "0123456789abcdef")] : last[strspn(last, "0123456789")])
		return true;
	return inet_aton(host, &address) && inet_ntop(AF_INET, &address, host, SBX_HOST_SIZE);
}

int sbx_host_parse(const char *text, size_t size, char host[SBX_HOST_SIZE], struct sbx_error *err)
{
	bool bracketed = size > 2 && text[0] == '[' && text[size - 1] == ']', ascii = true;
	struct in6_addr address;
	char copy[1024];

	if (size >= sizeof(copy) || memchr(text, '\0', size))
		return refuse_host(text, size, err);
	*(char *)mempcpy(copy, text + bracketed, size - (bracketed ? 2 : 0)) = '\0';
	if (bracketed || strchr(copy, ':'))
		return inet_pton(AF_INET6, copy, &address) == 1 &&
				       inet_ntop(AF_INET6, &address, host, SBX_HOST_SIZE)
			       ? 0
			       : refuse_host(text, size, err);
	for (size_t at = 0; at < size; at++)
		ascii &= !(copy[at] & 0x80);
	if (!(ascii ? spell_name : spell_international)(copy, host) || !spell_number(host))
		return refuse_host(text, size, err);
	return 0;
}

/* The size of the host, before any ":PORT". A bare IPv6 address has no port. */
static size_t host_size(const char *text, size_t size)
{
	const char *colon = memrchr(text, ':', size);

	if (!colon || (text[0] == '[' ? colon[-1] != ']' : colon != memchr(text, ':', size)))
		return size;
	return (size_t)(colon - text);
}

static int port_parse(const char *text, size_t size, int *port, struct sbx_error *err)
{
	int number = 0;

	for (size_t at = 0; at < size && number >= 0; at++)
		number = isdigit((unsigned char)text[at]) && number < 65536
				 ? 10 * number + text[at] - '0'
				 : -1;
	if (number < 1 || number > 65535)
		return sbx_fail(err, SBX_INVALID_REQUEST, "\"%.*s\" is not a port",
				(int)SBX_MIN(size, 20), text);
	*port = number;
	return 0;
}

int sbx_authority_parse(const char *text, size_t size, char host[SBX_HOST_SIZE], int *port,
			struct sbx_error *err)
{
	size_t split = host_size(text, size);

	if (split < size && port_parse(text + split + 1, size - split - 1, port, err) < 0)
		return -1;
	return sbx_host_parse(text, split, host, err);
}

static int parse_trimmed(const char *text, struct sbx_rule *rule, struct sbx_error *err)
{
	const char *scheme = strstr(text, "://"), *start = scheme ? scheme + 3 : text;
	size_t size = strcspn(start, "/"), split = host_size(start, size);
	struct sbx_net address;

	if (start[size] && start[size + 1])
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"a rule is for a whole host, with no path; for a private network, "
				"see --allow-private");
	if (size - split == 2 && start[split + 1] == '*')
		rule->port = SBX_PORTS_ANY;
	else if (split < size &&
		 port_parse(start + split + 1, size - split - 1, &rule->port, err) < 0)
		return -1;
	if (split == 1 && start[0] == '*') {
		rule->below = true;
		rule->port = split < size ? rule->port : SBX_PORTS_ANY;
		return 0;
	}
	rule->below = split > 2 && sbx_after(start, "*.");
	if (sbx_host_parse(start + (rule->below ? 2 : 0), split - (rule->below ? 2 : 0), rule->host,
			   err) < 0)
		return -1;
	if (rule->below && sbx_address_parse(rule->host, &address))
		return sbx_fail(err, SBX_INVALID_REQUEST, "an address has nothing below it");
	return 0;
}

int sbx_rule_parse(const char *text, int usual_ports, struct sbx_rule *rule, struct sbx_error *err)
{
	SBX_FREE char *trimmed = sbx_text_trimmed(text);

	*rule = (struct sbx_rule){ .port = usual_ports };
	return parse_trimmed(trimmed, rule, err) < 0 ? sbx_wrap(err, "rule \"%.200s\"", text) : 0;
}

char *sbx_rule_text(const struct sbx_rule *rule)
{
	bool ipv6 = strchr(rule->host, ':');
	char port[16] = "";

	if (rule->port > 0)
		snprintf(port, sizeof(port), ":%d", rule->port);
	return sbx_format("%s%s%s%s",
			  !rule->host[0] ? "*"
			  : rule->below	 ? "*."
			  : ipv6	 ? "["
					 : "",
			  rule->host, ipv6 ? "]" : "",
			  rule->port == SBX_PORTS_ANY && rule->host[0] ? ":*" : port);
}

static bool has_host(const struct sbx_rule *rule, const char *host)
{
	size_t size, suffix;

	if (!rule->below)
		return strcmp(rule->host, host) == 0;
	size = strlen(host);
	suffix = strlen(rule->host);
	return !suffix || (size >= suffix && strcmp(host + size - suffix, rule->host) == 0 &&
			   (size == suffix || host[size - suffix - 1] == '.'));
}

static bool has_port(const struct sbx_rule *rule, int port)
{
	return rule->port == SBX_PORTS_ANY || rule->port == port ||
	       (rule->port == SBX_PORTS_WEB && (port == 80 || port == 443));
}

bool sbx_rule_matches(const struct sbx_rule *rule, const char *host, int port)
{
	return has_port(rule, port) && has_host(rule, host);
}

bool sbx_rule_covers(const struct sbx_rule *wide, const struct sbx_rule *narrow)
{
	return (wide->below || !narrow->below) &&
	       sbx_rule_matches(wide, narrow->host, narrow->port);
}

bool sbx_upstream_for(jv egress, const char *host, int port)
{
	struct sbx_error err;
	struct sbx_rule rule;

	if (!sbx_json_has(egress, "upstream"))
		return false;
	SBX_JSON_EACH(item, sbx_json_get(egress, "direct"))
		if (sbx_rule_parse(sbx_json_as_text(item.value), SBX_PORTS_ANY, &rule, &err) == 0 &&
		    sbx_rule_matches(&rule, host, port))
			return false;
	return true;
}

int sbx_secret_parse(const char *text, char **name, struct sbx_rule *rule, struct sbx_error *err)
{
	int size = (int)strcspn(text, "@=");

	/* The text is not quoted: whoever gets this wrong may have put the value in it. */
	if (!size || text[size] != '@')
		return sbx_fail(err, SBX_INVALID_REQUEST, "a secret is written NAME@HOST");
	if (sbx_rule_parse(text + size + 1, 443, rule, err) < 0)
		return -1;
	if (rule->below || rule->port < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST, "a secret is for one host and port");
	*name = sbx_format("%.*s", size, text);
	return 0;
}
