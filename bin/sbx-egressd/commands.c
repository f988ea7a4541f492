/* The commands of sbx-egressd, which are calls through the router like any other. */
#include <openssl/rsa.h>

#include "egressd.h"
#include "lib/client/client.h"
#include "lib/file.h"
#include "lib/text.h"

/* Consumes args. `word` names the computer, or is NULL. */
static int call(const char *action, const char *word, jv args, jv *result, struct sbx_error *err)
{
	SBX_JSON wishes = args;
	SBX_FREE char *id = word ? sbx_client_resolve(word, err) : NULL;

	if ((word && !id) || sbx_client_egress_args(&wishes, err) < 0)
		return -1;
	if (sbx_client_call(sbx_call_make("egress", action, id, jv_copy(wishes)), result, err) == 0)
		return 0;
	return sbx_client_place_rule(err);
}

/* The arguments, with the operands from `first` on added to a list. */
static jv with_rules(const struct sbx_invocation *invocation, const char *list, int first)
{
	jv args = jv_copy(invocation->args), rules = sbx_json_copy(args, list);

	for (int i = first; i < invocation->count; i++) {
		SBX_FREE char *copy = sbx_strdup(invocation->operands[i]);

		for (char *rest = copy, *rule; (rule = strsep(&rest, ","));)
			sbx_json_append(&rules, sbx_word(rule));
	}
	sbx_json_set(&args, list, rules);
	return args;
}

int allow_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	if (invocation->count == 1 && !sbx_json_has(invocation->args, "allowPrivate"))
		sbx_usage_error("allow takes a RULE, or --allow-private");
	return call("allow", invocation->operands[0], with_rules(invocation, "allow", 1), NULL,
		    err);
}

int deny_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	if (invocation->count == 1 && !sbx_json_has(invocation->args, "closePrivate"))
		sbx_usage_error("deny takes a RULE, or --close-private");
	return call("deny", invocation->operands[0], with_rules(invocation, "deny", 1), NULL, err);
}

int check_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON result = jv_invalid();
	bool allowed;

	if (call("check", invocation->operands[0],
		 SBX_OBJECT({ "target", sbx_word(invocation->operands[1]) }), &result, err) < 0)
		return -1;
	allowed = sbx_equal(sbx_json_text(result, "verdict"), "allow");
	if (sbx_json_flag(invocation->options, "json"))
		sbx_json_write(stdout, result);
	else
		printf("%s%s\n", allowed ? "allow" : "deny ",
		       allowed ? "" : sbx_json_text(result, "reason"));
	return !allowed;
}

int show_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON result = jv_invalid();
	SBX_JSON rows = jv_invalid();

	if (call("show", invocation->operands[0], jv_object(), &result, err) < 0)
		return -1;
	rows = sbx_json_copy(result, "rules");
	SBX_JSON_EACH(secret, sbx_json_get(result, "secrets"))
		sbx_json_append(&rows, SBX_OBJECT({ "kind", jv_string("secret") },
						  { "rule", jv_copy(secret.value) }));
	SBX_JSON_EACH(each, sbx_json_get(result, "refused"))
		sbx_json_append(&rows, SBX_OBJECT({ "kind", jv_string("refused") },
						  { "rule", sbx_json_copy(each.value, "target") }));
	sbx_print_rows(rows, sbx_json_flag(invocation->options, "json"),
		       SBX_CHOICES("kind", "rule", "expiresAt"));
	return 0;
}

/* Consumes args. Prints one member of the result, or with --json all of it. */
static int call_and_print(const struct sbx_invocation *invocation, const char *action, jv args,
			  const char *member, struct sbx_error *err)
{
	SBX_JSON result = jv_invalid();

	if (call(action, NULL, args, &result, err) < 0)
		return -1;
	if (sbx_json_flag(invocation->options, "json"))
		sbx_json_write(stdout, result);
	else
		puts(sbx_json_text(result, member) ?: "");
	return 0;
}

int token_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return call_and_print(invocation, "token", with_rules(invocation, "allow", 0), "token",
			      err);
}

/* From a file, or for "-" from stdin, so that it shows in no list of processes. Allocates. */
static char *read_secret(const char *path, struct sbx_error *err)
{
	SBX_FD int fd = sbx_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	SBX_BUF text = { 0 };

	if (fd < 0 || sbx_fd_read(fd, &text, SBX_KIB(64)) < 0) {
		sbx_error_set_errno(err, "%s", path);
		return NULL;
	}
	if (sbx_text_of_file(&text) == 0)
		return sbx_text_trimmed(text.data);
	sbx_error_set(err, SBX_INVALID_REQUEST, "%s: not UTF-8 text", path);
	return NULL;
}

/* The operand, or else stdin. */
static char *token_given(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	const char *word = invocation->count ? invocation->operands[0] : "-";
	SBX_FREE char *token = sbx_equal(word, "-") ? read_secret(word, err) : sbx_strdup(word);

	return token ? sbx_strdup(sbx_after(token, "jwt_") ?: token) : NULL;
}

int refresh_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_FREE char *token = token_given(invocation, err);
	jv args;

	if (!token)
		return -1;
	args = jv_copy(invocation->args);
	sbx_json_set(&args, "token", sbx_word(token));
	return call_and_print(invocation, "refresh", args, "token", err);
}

int revoke_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_FREE char *token = invocation->count ? token_given(invocation, err) : NULL;
	jv args;

	if (!invocation->count && !sbx_json_size(invocation->args))
		sbx_usage_error("revoke takes a token, its id, --session or --kid");
	if (invocation->count && !token)
		return -1;
	if (token && sbx_after(token, "sbx_"))
		sbx_usage_error("that is a token of sbx-authz, which revokes its own");
	args = jv_copy(invocation->args);
	if (token)
		sbx_json_set(&args, strchr(token, '.') ? "token" : "tokenId", sbx_word(token));
	return call("revoke", NULL, args, NULL, err);
}

/* Here and not in the service, which would keep every connection waiting. */
static char *make_rsa_key(struct sbx_error *err)
{
	EVP_PKEY *key = EVP_RSA_gen(2048);
	char *text = key ? pem_of(NULL, key) : NULL;

	if (!key)
		tls_fail("make a key", err);
	EVP_PKEY_free(key);
	return text;
}

int rotate_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	const char *path = sbx_json_text(invocation->options, "keyFile");
	bool rsa = sbx_json_flag(invocation->options, "rsa");
	SBX_FREE char *key = path ? read_secret(path, err) : rsa ? make_rsa_key(err) : NULL;
	jv args;

	if (path && rsa)
		sbx_usage_error("--rsa makes a key, and --key-file brings one");
	if ((path || rsa) && !key)
		return -1;
	args = jv_copy(invocation->args);
	sbx_json_set(&args, "key", sbx_json_of_text(key));
	return call_and_print(invocation, "rotate", args, "kid", err);
}

int keys_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON result = jv_invalid();

	if (call("keys", NULL, jv_object(), &result, err) < 0)
		return -1;
	sbx_print_rows(sbx_json_get(result, "keys"), sbx_json_flag(invocation->options, "json"),
		       SBX_CHOICES("kid", "algorithm", "createdAt", "retiresAt"));
	return 0;
}
