/* A tree as text: all of it, its controls, or what a search finds. See sbx-snapshot(7). */

/* A snapshot is cut between lines, so none may be long. */
const LINE_PIECES = /[^]{1,2000}(?:\s|$)|[^]{1,2000}/gu;
const NAME_MAX = 2000;
const HOSTS_MAX = 512;

/**
 * Text that can pass for neither a line nor a ref.
 * @param {string} text
 * @param {boolean} [quoted]
 */
function harmless(text, quoted) {
	if (quoted || /^["\s]|[\p{Cc}\u2028\u2029]/u.test(text)) {
		text = JSON.stringify(text.toWellFormed()).replace(
			/[\p{Cc}\u2028\u2029]/gu,
			(control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
		);
	}
	return text.toWellFormed().replaceAll('[ref=', '[ref\\u003d');
}

/**
 * @param {string} text
 * @param {number} max
 */
const shortened = (text, max) => (text.length > max ? `${text.slice(0, max)}…` : text);

/**
 * @param {Child[]} children
 * @returns {Child[]}
 */
function controlsAmong(children) {
	return children.flatMap((child) => {
		if (typeof child === 'string') return [];
		const inner = controlsAmong(child.children);
		if (!child.acts && !child.role.endsWith('dialog')) return inner;
		if (inner.length || child.states.includes('[scrollable]')) child.children = inner;
		return [child];
	});
}

/**
 * The lines that hold a text, beneath those items around them that have a ref. Frames stay: they
 * are searched in their turn.
 * @param {Child[]} children
 * @param {{sought: string, matches: number}} search
 * @returns {Child[]}
 */
function matchesAmong(children, search) {
	/** @param {string} text */
	const has = (text) => squeeze(text).toLowerCase().includes(search.sought);
	return children.flatMap((child) => {
		if (typeof child === 'string') return has(child) && ++search.matches ? [child] : [];
		const before = search.matches;
		const inner = matchesAmong(child.children, search);
		/* A sentence may run through a link, and lie in no one line. */
		const spans =
			search.matches === before &&
			child.children.some((c) => typeof c === 'string') &&
			unspaced(child.children.map(textOf).join(''))
				.toLowerCase()
				.includes(unspaced(search.sought));
		if (has(child.name) || spans) {
			search.matches++;
			if (spans || !child.children.some((c) => typeof c !== 'string'))
				return [{ ...child, hasRef: child.role !== 'option' || child.hasRef }];
		} else if (inner.some((c) => typeof c === 'string')) {
			child.hasRef = true;
		} else if (child.role !== 'iframe' && !(inner.length && child.hasRef)) {
			return inner;
		}
		return [{ ...child, children: inner }];
	});
}

/**
 * @typedef {object} Sheet What has been printed.
 * @property {(string | {ref: string, indent: number})[]} parts Text, and frames to put between.
 * @property {string} text The last part.
 * @property {number} room How many more characters the caller takes.
 * @property {boolean} urls
 */

/**
 * @param {Sheet} sheet
 * @param {string} line
 */
function printLine(sheet, line) {
	sheet.room -= line.length + 1;
	if (sheet.room >= 0) sheet.text += `${line}\n`;
}

/**
 * The key and value of a line such as "- /url: /about".
 * @param {Item} item
 * @param {boolean} urls
 */
function propertyOf({ element, role, name, acts, children }, urls) {
	if (!acts) return null;
	const url = role === 'link' && urls && attribute(element, 'href');
	if (url) return ['url', url];
	const hint =
		!children.length && role !== 'link' && squeeze(attribute(element, 'placeholder') ?? '');
	return hint && hint !== name ? ['placeholder', hint] : null;
}

/**
 * @param {Sheet} sheet
 * @param {Item} item
 * @param {string} indent
 */
function printItem(sheet, item, indent) {
	const { element, role, name, children } = item;
	const property = propertyOf(item, sheet.urls);
	let line = `${indent}- ${role}`;
	if (name) line += ` ${harmless(shortened(name, NAME_MAX), true)}`;
	line += item.states;
	if (item.hasRef) line += ` [ref=${refOf(element)}]`;
	const [first, second] = children;
	if (!property && !second && typeof first === 'string' && first.length <= NAME_MAX) {
		printLine(sheet, `${line}: ${harmless(first)}`);
		return;
	}
	printLine(sheet, property || first || role === 'iframe' ? `${line}:` : line);
	if (property)
		printLine(
			sheet,
			`${indent}  - /${property[0]}: ${harmless(shortened(property[1], NAME_MAX))}`,
		);
	if (role === 'iframe' && sheet.room > 0) {
		sheet.parts.push(sheet.text, { ref: refOf(element), indent: indent.length + 2 });
		sheet.text = '';
	}
	if (name.length > NAME_MAX) printChildren(sheet, [name.slice(NAME_MAX)], `${indent}  `);
	printChildren(sheet, children, `${indent}  `);
}

/**
 * @param {Sheet} sheet
 * @param {Child[]} children
 * @param {string} indent
 */
function printChildren(sheet, children, indent) {
	for (const child of children) {
		if (sheet.room < 0) return;
		if (typeof child !== 'string') printItem(sheet, child, indent);
		else
			for (const piece of child.length > NAME_MAX
				? (child.match(LINE_PIECES) ?? [])
				: [child])
				printLine(sheet, `${indent}- text: ${harmless(piece)}`);
	}
}

/** @type {Element[]} What the debugger is to look into for closed shadow roots. */
let hosts = [];

/**
 * Describes this frame, or one element of it. With `probe` it also fills `hosts`.
 * @param {{ref?: string, text?: string, interactive?: boolean, urls?: boolean, probe?: boolean,
 *     indent?: number, room: number}} args
 */
function describe({ ref, text = '', interactive, urls = false, probe, indent = 0, room }) {
	const search = { sought: squeeze(text).toLowerCase(), matches: 0 };
	const tree = readTree(ref ? elementOf(ref) : document.documentElement, search.sought);
	hosts = probe ? tree.hosts.slice(0, HOSTS_MAX) : [];
	hosts.forEach((host) => askedHosts.add(host));

	let children = tree.children;
	if (interactive) children = controlsAmong(children);
	if (search.sought) children = matchesAmong(children, search);
	/** @type {Sheet} */
	const sheet = { parts: [], text: '', room, urls };
	printChildren(sheet, children, ' '.repeat(indent));
	return {
		parts: [...sheet.parts, sheet.text],
		matches: search.matches,
		cut: sheet.room < 0,
		hosts: hosts.length > 0,
	};
}
