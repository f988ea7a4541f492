/* Resolves names that have been allowed, with c-ares, so that a slow one delays no other. */
#include <ares.h>
#include <ifaddrs.h>
#include <netdb.h>

#include "egressd.h"
#include "lib/file.h"
#include "lib/id.h"

#define TRY_MS 2000
/* Each is two queries, and c-ares searches for ever once its 65,536 query ids are in use. */
#define LOOKUPS_MAX 16384
#define KEEP_MAX_MS SBX_SECONDS(10)
/* For what has no time to live, as the hosts file; and for our own addresses. */
#define KEEP_MIN_MS 250

/* A new one is made when the configuration changes, and the old one goes with its last lookup. */
struct resolver {
	ares_channel channel;
	int references;
	struct sbx_timer timer;
	LIST_HEAD(, socket) sockets;
};

struct socket {
	LIST_ENTRY(socket) link;
	struct resolver *resolver;
	struct sbx_watch watch;
};

struct lookup {
	struct resolver *resolver;
	char *host;
	void (*done)(void *data, const struct addresses *found, const char *failure);
	void *data;
	/* Set while resolve() has not returned. */
	bool *finished;
};

static struct resolver *current;
static struct known {
	char *host;
	int64_t until_ms;
	struct addresses addresses;
} cache[256];

static struct known *slot_of(const char *host)
{
	return &cache[sbx_hash(0, host, strlen(host)) % SBX_COUNT(cache)];
}

static void on_timer(void *data);

/* After any call into c-ares. */
static void tend(struct resolver *resolver)
{
	if (resolver->references > (resolver == current)) {
		sbx_timer_ensure(&resolver->timer, TRY_MS / 8, on_timer, resolver);
	} else if (!resolver->references) {
		sbx_timer_stop(&resolver->timer);
		ares_destroy(resolver->channel);
		free(resolver);
	}
}

static void on_timer(void *data)
{
	struct resolver *resolver = data;

	ares_process_fd(resolver->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
	tend(resolver);
}

static void on_socket(void *data, int events)
{
	struct resolver *resolver = ((struct socket *)data)->resolver;
	int fd = ((struct socket *)data)->watch.fd;

	ares_process_fd(resolver->channel, events & SBX_READABLE ? fd : ARES_SOCKET_BAD,
			events & SBX_WRITABLE ? fd : ARES_SOCKET_BAD);
	tend(resolver);
}

static void on_socket_state(void *data, ares_socket_t fd, int readable, int writable)
{
	struct resolver *resolver = data;
	struct socket *socket;

	LIST_FOREACH(socket, &resolver->sockets, link)
		if (socket->watch.fd == fd)
			break;
	if (!socket) {
		socket = SBX_NEW(struct socket);
		socket->resolver = resolver;
		sbx_watch_open(&socket->watch, fd, on_socket, socket);
		LIST_INSERT_HEAD(&resolver->sockets, socket, link);
	}
	sbx_watch_set(&socket->watch,
		      (readable ? SBX_READABLE : 0) | (writable ? SBX_WRITABLE : 0));
	if (readable || writable)
		return;
	sbx_watch_release(&socket->watch);
	LIST_REMOVE(socket, link);
	free(socket);
}

/* No search domains: the name that was allowed is the name that is asked for. */
static struct resolver *resolver_new(void)
{
	struct resolver *resolver = SBX_NEW(struct resolver);
	struct ares_options options = { .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
					.timeout = TRY_MS,
					.tries = 2,
					.sock_state_cb = on_socket_state,
					.sock_state_cb_data = resolver };
	const char *servers = sbx_json_text(settings.json, "nameservers");

	resolver->references = 1;
	if (ares_init_options(&resolver->channel, &options,
			      ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
				      ARES_OPT_DOMAINS | ARES_OPT_SOCK_STATE_CB) != ARES_SUCCESS) {
		free(resolver);
		return NULL;
	}
	if (!servers || ares_set_servers_ports_csv(resolver->channel, servers) == ARES_SUCCESS)
		return resolver;
	resolver->references = 0;
	tend(resolver);
	return NULL;
}

static struct resolver *resolver_get(void)
{
	static struct stat seen;
	static unsigned version;
	struct resolver *old = current;

	if (!sbx_file_changed("/etc/resolv.conf", &seen) && old && version == settings.version)
		return old;
	version = settings.version;
	current = resolver_new();
	/* From its timer: we may be inside one of its callbacks. */
	if (old) {
		old->references--;
		sbx_timer_ensure(&old->timer, 1, on_timer, old);
	}
	return current;
}

/* IPv4 first: where IPv6 is broken, it is so silently. */
static int64_t gather(const struct ares_addrinfo *result, struct addresses *found)
{
	int64_t keep_ms = KEEP_MAX_MS;

	for (int ipv6 = 0; result && ipv6 <= 1; ipv6++) {
		size_t most = ipv6 ? ADDRESSES_MAX : ADDRESSES_MAX - 2;

		for (const struct ares_addrinfo_node *node = result->nodes; node;
		     node = node->ai_next) {
			keep_ms = SBX_MIN(keep_ms, SBX_SECONDS(node->ai_ttl));
			if ((node->ai_family == AF_INET6) == ipv6 && found->count < most)
				found->count +=
					sbx_address_from(node->ai_addr, &found->list[found->count]);
		}
	}
	return SBX_MAX(keep_ms, KEEP_MIN_MS);
}

static void on_result(void *data, int status, int timeouts, struct ares_addrinfo *result)
{
	struct lookup *lookup = data;
	struct addresses found = { 0 };
	int64_t keep_ms = gather(result, &found);
	struct known *known = slot_of(lookup->host);

	(void)timeouts;
	if (result)
		ares_freeaddrinfo(result);
	if (found.count) {
		free(known->host);
		*known = (struct known){ sbx_strdup(lookup->host), sbx_uptime_ms() + keep_ms,
					 found };
	}
	if (lookup->finished)
		*lookup->finished = true;
	if (lookup->done)
		lookup->done(lookup->data, &found,
			     found.count ? NULL : ares_strerror(status ?: ARES_ENODATA));
	lookup->resolver->references--;
	free(lookup->host);
	free(lookup);
}

struct lookup *resolve(const char *host,
		       void (*done)(void *data, const struct addresses *found, const char *failure),
		       void *data)
{
	static const struct ares_addrinfo_hints hints = { .ai_flags = ARES_AI_NOSORT,
							  .ai_socktype = SOCK_STREAM };
	const struct known *known = slot_of(host);
	struct addresses found = { 0 };
	struct resolver *resolver;
	struct lookup *lookup;
	bool finished = false;

	found.count = sbx_address_parse(host, &found.list[0]);
	if (!found.count && sbx_equal(known->host, host) && sbx_uptime_ms() < known->until_ms)
		found = known->addresses;
	if (found.count || !(resolver = resolver_get())) {
		done(data, &found, found.count ? NULL : "the name servers are not set up right");
		return NULL;
	}
	if (resolver->references > LOOKUPS_MAX) {
		done(data, &found, "too many names are being looked up");
		return NULL;
	}
	lookup = SBX_NEW(struct lookup);
	*lookup = (struct lookup){ resolver, sbx_strdup(host), done, data, &finished };
	resolver->references++;
	ares_getaddrinfo(resolver->channel, host, NULL, &hints, on_result, lookup);
	if (finished)
		return NULL;
	lookup->finished = NULL;
	tend(resolver);
	return lookup;
}

void resolve_cancel(struct lookup *lookup)
{
	if (lookup)
		lookup->done = NULL;
}

void resolve_offline(const char *host, struct addresses *found)
{
	struct resolver *resolver = resolver_get();

	found->count = sbx_address_parse(host, &found->list[0]);
	for (int ipv6 = 0, literal = (int)found->count; !literal && resolver && ipv6 <= 1; ipv6++) {
		struct hostent *entry;

		if (ares_gethostbyname_file(resolver->channel, host, ipv6 ? AF_INET6 : AF_INET,
					    &entry) != ARES_SUCCESS)
			continue;
		found->list[found->count] = (struct sbx_net){ (sa_family_t)entry->h_addrtype,
							      (uint8_t)(8 * entry->h_length) };
		memcpy(found->list[found->count++].bytes, entry->h_addr_list[0],
		       (size_t)entry->h_length);
		ares_free_hostent(entry);
	}
}

/* Where we cannot tell, it is. */
bool address_is_own(const struct sbx_net *address)
{
	static struct ifaddrs *interfaces;
	static int64_t until_ms;
	struct sbx_net own;

	if (sbx_uptime_ms() >= until_ms) {
		freeifaddrs(interfaces);
		interfaces = NULL;
		if (getifaddrs(&interfaces) < 0)
			return true;
		until_ms = sbx_uptime_ms() + KEEP_MIN_MS;
	}
	for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
		if (each->ifa_addr && sbx_address_from(each->ifa_addr, &own) &&
		    sbx_net_covers(&own, address))
			return true;
	return false;
}
