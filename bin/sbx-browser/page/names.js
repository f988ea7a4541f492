/* An element's accessible name, after the W3C's accname and HTML-AAM. */

/* Cells and rows are left out: their content follows them anyway. */
const NAMED_BY_CONTENT = words(`button checkbox heading link menuitem menuitemcheckbox
	menuitemradio option radio switch tab tooltip treeitem`);
const CAPTIONS = new Map([
	['fieldset', 'legend'],
	['svg', 'title'],
	['table', 'caption'],
]);
const DEFAULT_LABELS = new Map([
	['file', 'Choose File'],
	['image', 'Submit'],
	['reset', 'Reset'],
	['submit', 'Submit'],
]);
/* What these hold is not laid out. */
const OPAQUE = words(`audio canvas desc frame iframe img input meter metadata noscript progress
	script style textarea title video`);
const NAME_ELEMENTS_MAX = 400;

/**
 * @typedef {object} Naming One computation of a name.
 * @property {Set<Element>} seen
 * @property {boolean} [referred] Below an aria-labelledby, which is followed only once.
 * @property {boolean} [hidden] Below a hidden label, all of which counts.
 */

/**
 * The text that a style sheet puts before or after an element, less the glyphs of icon fonts.
 * @param {Element} element
 * @param {'::before' | '::after'} side
 */
function generatedText(element, side) {
	const style = getComputedStyle(element, side);
	const content = style.content;
	if (!content.includes('"') || style.display === 'none') return '';
	let text = '';
	for (const [token, string] of content.matchAll(
		/\w+\((?:"(?:\\.|[^"])*"|[^)])*\)|"((?:\\.|[^"])*)"|\//g,
	))
		text = token === '/' ? '' : text + (string ?? '');
	return text
		.replace(/\\(?:[0-9a-f]{1,2} ?|(.))/g, (_, plain) => plain ?? ' ')
		.replace(/\p{Co}/gu, '');
}

/**
 * @param {Element} element
 * @param {Naming} naming
 */
function contentName(element, naming) {
	const tag = tagOf(element);
	if (OPAQUE.has(tag)) return tag === 'title' ? (element.textContent ?? '') : '';
	/* Asking for generated text costs more than all the rest, so only where it is usual. */
	const generates = naming.seen.size === 1 || !firstChild(element);
	let text = '';
	eachChild(element, tag, (child) => {
		if (child instanceof Text) text += child.data;
		else if (child instanceof Element) text += partName(child, naming);
	});
	if (!generates) return text;
	return generatedText(element, '::before') + text + generatedText(element, '::after');
}

/**
 * What an element adds to the name of one around it.
 * @param {Element} element
 * @param {Naming} naming
 */
function partName(element, naming) {
	if (naming.seen.has(element) || naming.seen.size > NAME_ELEMENTS_MAX) return '';
	const { display, visibility } = getComputedStyle(element);
	const hidden =
		display === 'none' ||
		visibility !== 'visible' ||
		attribute(element, 'aria-hidden') === 'true';
	if (hidden && !naming.hidden) return '';
	const tag = tagOf(element);
	const text = embeddedValue(element, tag) ?? computeName(element, naming, true);
	const inline = display === 'inline' || display === 'contents';
	return inline && tag !== 'br' && tag !== 'img' && tag !== 'svg' ? text : ` ${text} `;
}

/**
 * A field within a label stands for its value.
 * @param {Element} element
 * @param {string} tag
 */
function embeddedValue(element, tag) {
	if (tag === 'select' && element instanceof HTMLSelectElement)
		return [...element.selectedOptions].map((option) => option.label).join(' ');
	return tag === 'input' || tag === 'textarea' ? fieldValue(element, '') || null : null;
}

/**
 * @param {Element[]} labels
 * @param {Naming} naming
 */
const labelsName = (labels, naming) =>
	labels
		.map((label) => computeName(label, { ...naming, hidden: !isShown(label) }, true))
		.join(' ');

/**
 * The name that HTML gives: by a label, a caption or an attribute.
 * @param {Element} element
 * @param {Naming} naming
 */
function nativeName(element, naming) {
	const tag = tagOf(element);
	if (tag === 'img') return attribute(element, 'alt');
	if (tag === 'option' || tag === 'optgroup')
		return /** @type {HTMLOptionElement} */ (element).label;
	const labels = CAPTIONS.has(tag)
		? [...element.querySelectorAll(`:scope > ${CAPTIONS.get(tag)}`)].slice(0, 1)
		: tag === 'form'
			? []
			: labelsOf(element);
	const text = labelsName(
		labels.filter((label) => !naming.seen.has(label)),
		naming,
	);
	if (text.trim() || !(element instanceof HTMLInputElement)) return text;
	if (INPUT_ROLES.get(element.type) !== 'button') return '';
	return (
		attribute(element, 'alt') || attribute(element, 'value') || DEFAULT_LABELS.get(element.type)
	);
}

/**
 * @param {Element} element
 * @param {Naming} naming
 * @param {boolean} byContent
 * @returns {string}
 */
function computeName(element, naming, byContent) {
	naming.seen.add(element);
	const ids = !naming.referred && attribute(element, 'aria-labelledby');
	if (ids) {
		const labels = [...words(ids)].flatMap((id) => rootOf(element).getElementById(id) ?? []);
		const text = labelsName(labels, { ...naming, referred: true });
		if (text.trim()) return text;
	}
	const given = attribute(element, 'aria-label')?.trim() || nativeName(element, naming)?.trim();
	if (given) return given;
	const content = byContent ? contentName(element, naming) : '';
	if (content.trim()) return content;
	return (
		attribute(element, 'title') ||
		attribute(element, 'placeholder') ||
		attribute(element, 'aria-placeholder') ||
		content
	);
}

/**
 * @param {Element} element
 * @param {string} role
 */
const nameOf = (element, role) =>
	squeeze(computeName(element, { seen: new Set() }, NAMED_BY_CONTENT.has(role)));
