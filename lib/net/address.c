/* IP addresses and networks, and which of them are private. */
#include <arpa/inet.h>

#include "lib/net/net.h"
#include "lib/text.h"

static const struct sbx_net private_nets[] = {
	{ AF_INET, 8, { 0 } },
	{ AF_INET, 8, { 10 } },
	{ AF_INET, 10, { 100, 64 } },
	{ AF_INET, 8, { 127 } },
	/* Azure's platform address, which lies in public space. */
	{ AF_INET, 32, { 168, 63, 129, 16 } },
	{ AF_INET, 16, { 169, 254 } },
	{ AF_INET, 12, { 172, 16 } },
	{ AF_INET, 24, { 192, 0, 0 } },
	{ AF_INET, 24, { 192, 88, 99 } },
	{ AF_INET, 16, { 192, 168 } },
	{ AF_INET, 15, { 198, 18 } },
	/* Multicast, reserved and broadcast. */
	{ AF_INET, 3, { 224 } },
	/* All but 2000::/3, and so loopback, link-local, ULA, IPv4-mapped and NAT64. */
	{ AF_INET6, 3, { 0x00 } },
	{ AF_INET6, 2, { 0x40 } },
	{ AF_INET6, 1, { 0x80 } },
	/* Teredo and 6to4. */
	{ AF_INET6, 32, { 0x20, 0x01, 0, 0 } },
	{ AF_INET6, 16, { 0x20, 0x02 } },
};

bool sbx_address_parse(const char *host, struct sbx_net *address)
{
	bool ipv6 = strchr(host, ':');

	*address = (struct sbx_net){ ipv6 ? AF_INET6 : AF_INET, ipv6 ? 128 : 32 };
	return inet_pton(address->family, host, address->bytes) == 1;
}

bool sbx_address_from(const struct sockaddr *from, struct sbx_net *address)
{
	bool ipv6 = from->sa_family == AF_INET6;

	*address = (struct sbx_net){ from->sa_family, ipv6 ? 128 : 32 };
	if (ipv6)
		memcpy(address->bytes, &((const struct sockaddr_in6 *)from)->sin6_addr, 16);
	else if (from->sa_family == AF_INET)
		memcpy(address->bytes, &((const struct sockaddr_in *)from)->sin_addr, 4);
	return ipv6 || from->sa_family == AF_INET;
}

socklen_t sbx_address_to(const struct sbx_net *address, int port, struct sockaddr_storage *out)
{
	struct sockaddr_in6 ipv6 = { AF_INET6, htons(port) };
	struct sockaddr_in ipv4 = { AF_INET, htons(port) };
	socklen_t size = address->family == AF_INET ? sizeof(ipv4) : sizeof(ipv6);

	memcpy(&ipv4.sin_addr, address->bytes, 4);
	memcpy(&ipv6.sin6_addr, address->bytes, 16);
	memcpy(out, address->family == AF_INET ? (void *)&ipv4 : (void *)&ipv6, size);
	return size;
}

int sbx_net_parse(const char *text, struct sbx_net *net, struct sbx_error *err)
{
	SBX_FREE char *copy = sbx_text_trimmed(text);
	char *bits = copy;
	bool valid = sbx_address_parse(strsep(&bits, "/"), net);

	if (valid && bits) {
		long count =
			*bits && !bits[strspn(bits, "0123456789")] ? strtol(bits, NULL, 10) : -1;

		valid = count >= 0 && count <= net->bits;
		net->bits = (uint8_t)count;
	}
	if (!valid)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"\"%.100s\" is not a network, such as 10.1.0.0/16", text);
	return 0;
}

bool sbx_net_covers(const struct sbx_net *wide, const struct sbx_net *narrow)
{
	size_t whole = wide->bits / 8, rest = wide->bits % 8;

	return wide->family == narrow->family && wide->bits <= narrow->bits &&
	       memcmp(wide->bytes, narrow->bytes, whole) == 0 &&
	       (!rest || (wide->bytes[whole] ^ narrow->bytes[whole]) >> (8 - rest) == 0);
}

bool sbx_address_is_private(const struct sbx_net *address)
{
	for (size_t i = 0; i < SBX_COUNT(private_nets); i++)
		if (sbx_net_covers(&private_nets[i], address))
			return true;
	return false;
}
