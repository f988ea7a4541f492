/* What sbx-browser calls. */

/** @type {Record<string, (args: any) => object>} */
const VERBS = {
	aim,
	aimAt,
	aimThrough,
	beginTyping,
	checkUpload,
	choose,
	describe,
	focusOn,
	landed,
	reveal,
	scrolled,
	typed,
};

/**
 * Gives the verb's `result`, or an `error`; and with either how many refs the tab has given.
 * @param {{verb: string, prefix: string, given: number, args: object}} call
 */
async function serve({ verb, prefix, given, args }) {
	refs.prefix = prefix;
	refs.given = Math.max(refs.given, given);
	try {
		return { result: await VERBS[verb](args), given: refs.given };
	} catch (error) {
		const code = error instanceof Refusal ? error.code : 'internal';
		return {
			error: { code, message: /** @type {Error} */ (error).message.toWellFormed() },
			given: refs.given,
		};
	}
}

/** @param {ShadowRoot} root */
const adopt = (root) => closedRoots.set(root.host, root);
