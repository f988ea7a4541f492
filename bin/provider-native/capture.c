/*
 * Catches a computer's traffic in its own network namespace. Loopback gets an address and the
 * default route, and nftables sends all TCP, and all DNS, to sbx-devd's two sockets. It has nowhere
 * else to go: there is still no other device.
 *
 *	ip daddr 127.0.0.0/8 accept
 *	ip daddr OWN accept
 *	ip protocol tcp redirect to :PORT
 *	udp dport 53 redirect to :PORT
 */
#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/common.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/rtnetlink.h>
#include <netinet/ip.h>

#include "lib/net/guest.h"
#include "native.h"

#define NAME "sbx"
#define LOOPBACK_INDEX 1
#define NAT_PRIORITY (-100)

/* Netlink messages, one after another. */
struct messages {
	_Alignas(struct nlmsghdr) char bytes[4096];
	size_t size;
};

static char *next(struct messages *messages)
{
	return messages->bytes + messages->size;
}

static struct nlmsghdr *begin(struct messages *messages, uint16_t type)
{
	return nftnl_nlmsg_build_hdr(next(messages), type, NFPROTO_IPV4,
				     NLM_F_CREATE | NLM_F_APPEND, 0);
}

/* The kernel has done it all by the time that send() returns, and answers only faults. */
static int submit(int protocol, struct messages *messages)
{
	/* Left open until we exit: closing an nftables socket waits for RCU. */
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol);
	ssize_t size;

	if (fd < 0 || send(fd, messages->bytes, messages->size, 0) < 0)
		return -1;
	size = recv(fd, messages->bytes, sizeof(messages->bytes), MSG_DONTWAIT);
	return size > 0 && mnl_cb_run(messages->bytes, (size_t)size, 0, 0, NULL, NULL) < 0 ? -1 : 0;
}

static void match(struct nftnl_rule *rule, uint32_t base, uint32_t offset, const void *value,
		  uint32_t size)
{
	struct nftnl_expr *load = nftnl_expr_alloc("payload"), *compare = nftnl_expr_alloc("cmp");

	nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_BASE, base);
	nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
	nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_LEN, size);
	nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
	nftnl_rule_add_expr(rule, load);
	nftnl_expr_set_u32(compare, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
	nftnl_expr_set_u32(compare, NFTNL_EXPR_CMP_OP, NFT_CMP_EQ);
	nftnl_expr_set(compare, NFTNL_EXPR_CMP_DATA, value, size);
	nftnl_rule_add_expr(rule, compare);
}

static void conclude(struct messages *messages, struct nftnl_rule *rule, bool redirect)
{
	struct nftnl_expr *value = nftnl_expr_alloc("immediate"), *action;
	struct nlmsghdr *header = begin(messages, NFT_MSG_NEWRULE);

	nftnl_expr_set_u32(value, NFTNL_EXPR_IMM_DREG, redirect ? NFT_REG_1 : NFT_REG_VERDICT);
	nftnl_rule_add_expr(rule, value);
	if (redirect) {
		nftnl_expr_set_u16(value, NFTNL_EXPR_IMM_DATA, htons(SBX_GUEST_PORT));
		action = nftnl_expr_alloc("redir");
		nftnl_expr_set_u32(action, NFTNL_EXPR_REDIR_REG_PROTO_MIN, NFT_REG_1);
		nftnl_rule_add_expr(rule, action);
	} else {
		nftnl_expr_set_u32(value, NFTNL_EXPR_IMM_VERDICT, NF_ACCEPT);
	}
	nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, NAME);
	nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, NAME);
	nftnl_rule_nlmsg_build_payload(header, rule);
	messages->size += header->nlmsg_len;
	nftnl_rule_free(rule);
}

static struct nftnl_rule *rule_on(size_t ip_offset, const void *value, uint32_t size)
{
	struct nftnl_rule *rule = nftnl_rule_alloc();

	match(rule, NFT_PAYLOAD_NETWORK_HEADER, (uint32_t)ip_offset, value, size);
	return rule;
}

static void add_chain(struct messages *messages)
{
	struct nftnl_table *table = nftnl_table_alloc();
	struct nftnl_chain *chain = nftnl_chain_alloc();
	struct nlmsghdr *header = begin(messages, NFT_MSG_NEWTABLE);

	nftnl_table_set_str(table, NFTNL_TABLE_NAME, NAME);
	nftnl_table_nlmsg_build_payload(header, table);
	messages->size += header->nlmsg_len;
	header = begin(messages, NFT_MSG_NEWCHAIN);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, NAME);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, NAME);
	nftnl_chain_set_str(chain, NFTNL_CHAIN_TYPE, "nat");
	nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, NF_INET_LOCAL_OUT);
	nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, NAT_PRIORITY);
	nftnl_chain_nlmsg_build_payload(header, chain);
	messages->size += header->nlmsg_len;
	nftnl_table_free(table);
	nftnl_chain_free(chain);
}

static int add_rules(void)
{
	const size_t destination = offsetof(struct iphdr, daddr),
		     protocol = offsetof(struct iphdr, protocol);
	struct nftnl_rule *dns = rule_on(protocol, &(uint8_t){ IPPROTO_UDP }, 1);
	struct messages messages = { 0 };

	messages.size += nftnl_batch_begin(next(&messages), 0)->nlmsg_len;
	add_chain(&messages);
	conclude(&messages, rule_on(destination, &(uint8_t){ IN_LOOPBACKNET }, 1), false);
	conclude(&messages, rule_on(destination, &(uint32_t){ htonl(SBX_GUEST_ADDRESS) }, 4),
		 false);
	conclude(&messages, rule_on(protocol, &(uint8_t){ IPPROTO_TCP }, 1), true);
	match(dns, NFT_PAYLOAD_TRANSPORT_HEADER, 2, &(uint16_t){ htons(53) }, 2);
	conclude(&messages, dns, true);
	messages.size += nftnl_batch_end(next(&messages), 0)->nlmsg_len;
	return submit(NETLINK_NETFILTER, &messages);
}

static struct nlmsghdr *begin_routing(struct messages *messages, uint16_t type, const void *body,
				      size_t size)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(next(messages));

	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE;
	memcpy(mnl_nlmsg_put_extra_header(header, size), body, size);
	return header;
}

/* Without an address of its own beside 127.0.0.1, getaddrinfo() would not ask for IPv4. */
static int add_route(void)
{
	static const struct ifaddrmsg address = { AF_INET, 32, 0, RT_SCOPE_UNIVERSE,
						  LOOPBACK_INDEX };
	static const struct rtmsg route = { AF_INET, .rtm_table = RT_TABLE_MAIN, RTPROT_STATIC,
					    RT_SCOPE_LINK, RTN_UNICAST };
	struct messages messages = { 0 };
	struct nlmsghdr *header = begin_routing(&messages, RTM_NEWADDR, &address, sizeof(address));

	mnl_attr_put_u32(header, IFA_LOCAL, htonl(SBX_GUEST_ADDRESS));
	messages.size += header->nlmsg_len;
	header = begin_routing(&messages, RTM_NEWROUTE, &route, sizeof(route));
	mnl_attr_put_u32(header, RTA_OIF, LOOPBACK_INDEX);
	messages.size += header->nlmsg_len;
	return submit(NETLINK_ROUTE, &messages);
}

int capture_start(struct sbx_error *err)
{
	if (add_rules() < 0 || add_route() < 0)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"capture the computer's traffic: %s; the kernel needs the modules "
				"nf_tables, nft_chain_nat and nft_redir",
				strerror(errno));
	return 0;
}
