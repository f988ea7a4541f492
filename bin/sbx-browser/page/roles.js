/* An element's role and states, after WAI-ARIA and HTML-AAM. No word of a page's is passed on. */

/** @param {string} list */
const words = (list) => new Set(list.trim().split(/\s+/));

const CONTROLS = words(`button checkbox combobox link listbox menuitem menuitemcheckbox
	menuitemradio option radio searchbox slider spinbutton switch tab textbox treeitem`);

/* These have refs too: to be read alone, scrolled to or pointed at. */
const PLACES = words(`alertdialog application article banner canvas complementary contentinfo
	dialog form grid heading iframe img main menu navigation region search table tabpanel tree
	treegrid video audio`);

/* These say nothing that their text does not. */
const WRAPPERS = words('caption code emphasis generic none presentation rowgroup strong time');

const ROLES = new Set([
	...CONTROLS,
	...[...PLACES].filter((role) => !['audio', 'canvas', 'iframe', 'video'].includes(role)),
	...WRAPPERS,
	...words(`alert blockquote cell columnheader definition deletion document feed figure gridcell
		group insertion list listitem log mark marquee math menubar meter note paragraph
		progressbar radiogroup row rowheader scrollbar separator status subscript superscript
		tablist term timer toolbar tooltip`),
]);

/** @param {Record<string, string>} tagsByRole */
const byTag = (tagsByRole) =>
	new Map(
		Object.entries(tagsByRole).flatMap(([role, tags]) =>
			[...words(tags)].map((tag) => [tag, role]),
		),
	);

const ROLE_SYNONYMS = byTag({
	img: 'image',
	link: 'doc-backlink doc-biblioref doc-glossref doc-noteref',
	list: 'directory',
	note: 'doc-footnote',
});

const TAG_ROLES = byTag({
	article: 'article',
	audio: 'audio',
	blockquote: 'blockquote',
	button: 'button summary',
	canvas: 'canvas',
	cell: 'td',
	definition: 'dd',
	deletion: 'del s',
	dialog: 'dialog',
	figure: 'figure',
	form: 'form',
	group: 'details fieldset optgroup',
	heading: 'h1 h2 h3 h4 h5 h6',
	iframe: 'iframe frame',
	insertion: 'ins',
	list: 'menu ol ul',
	listitem: 'li',
	main: 'main',
	mark: 'mark',
	math: 'math',
	meter: 'meter',
	navigation: 'nav',
	option: 'option',
	paragraph: 'p',
	progressbar: 'progress',
	row: 'tr',
	search: 'search',
	separator: 'hr',
	status: 'output',
	subscript: 'sub',
	superscript: 'sup',
	table: 'table',
	term: 'dt',
	textbox: 'textarea',
	video: 'video',
});

const INPUT_ROLES = byTag({
	button: 'button file image reset submit',
	checkbox: 'checkbox',
	radio: 'radio',
	searchbox: 'search',
	slider: 'range',
	spinbutton: 'number',
});

/** @param {Element} element */
const isLabelled = (element) =>
	['aria-label', 'aria-labelledby', 'title'].some((name) => attribute(element, name));

/** @param {Element} element */
const isSectioned = (element) => element.closest('article, aside, main, nav, section');

/** @param {HTMLElement} header */
function headerRole(header) {
	const scope = attribute(header, 'scope');
	const ofRow = scope ? scope.startsWith('row') : header.parentElement?.querySelector('td');
	return ofRow ? 'rowheader' : 'columnheader';
}

/** @param {Element} element */
const linkRole = (element) => (matches(element, ':any-link') ? 'link' : '');

/** @type {Record<string, (element: any) => string>} The tags whose role depends on more. */
const VARYING_ROLES = {
	a: linkRole,
	aside: (aside) =>
		isLabelled(aside) || !aside.parentElement?.closest('article, aside, nav, section')
			? 'complementary'
			: '',
	footer: (footer) => (isSectioned(footer) ? '' : 'contentinfo'),
	header: (header) => (isSectioned(header) ? '' : 'banner'),
	img: (image) => (attribute(image, 'alt') === '' && !isLabelled(image) ? '' : 'img'),
	input: (input) =>
		input.list && input.type !== 'range'
			? 'combobox'
			: (INPUT_ROLES.get(input.type) ?? 'textbox'),
	object: (object) => (object.contentWindow ? 'iframe' : ''),
	section: (section) => (isLabelled(section) ? 'region' : ''),
	select: (select) => (select.multiple || select.size > 1 ? 'listbox' : 'combobox'),
	svg: (svg) => (isLabelled(svg) || svg.querySelector(':scope > title') ? 'img' : ''),
	th: headerRole,
};
Object.setPrototypeOf(VARYING_ROLES, null);

/** @param {Element} element */
const isEditor = (element) =>
	element instanceof HTMLElement &&
	element.isContentEditable === true &&
	!element.parentElement?.isContentEditable;

/**
 * Empty for an element that only wraps others.
 * @param {Element} element
 * @param {string} tag
 * @param {string[]} names Of its attributes.
 */
function roleOf(element, tag = tagOf(element), names = attributeNames(element)) {
	const own = TAG_ROLES.get(tag) ?? VARYING_ROLES[tag]?.(element) ?? '';
	if (own === 'iframe') return own;
	if (names.includes('role')) {
		const given = [...words(attribute(element, 'role')?.toLowerCase() ?? '')]
			.map((role) => ROLE_SYNONYMS.get(role) ?? role)
			.find((role) => ROLES.has(role));
		if (given && !WRAPPERS.has(given)) return given;
		if (given && !CONTROLS.has(own)) return '';
	}
	return names.includes('contenteditable') && isEditor(element) ? 'textbox' : own;
}

/** @param {Element} element */
const isDisabled = (element) =>
	matches(element, ':disabled') ||
	!!nearest(element, (outer) => attribute(outer, 'aria-disabled') === 'true');

/** @param {Element} element */
const isSecret = (element) =>
	element instanceof HTMLInputElement &&
	(element.type === 'password' ||
		/-password\b/.test(element.autocomplete) ||
		getComputedStyle(element).getPropertyValue('-webkit-text-security') !== 'none');

/* Inputs whose value is picked, and has a fixed form. */
const PICKED = words('color date datetime-local month range time week');
const FLAGS = ['checked', 'expanded', 'invalid', 'pressed', 'readonly', 'required', 'selected'];

/**
 * The states that HTML gives, which win over those of ARIA.
 * @param {Element} element
 * @returns {Record<string, boolean | string>}
 */
function nativeFlags(element) {
	if (element instanceof HTMLOptionElement) return { selected: element.selected };
	if (tagOf(element) === 'summary') return { expanded: matches(element, '[open] > *') };
	if (!matches(element, 'input, select, textarea')) return {};
	const { type, checked, indeterminate, readOnly, required } = /** @type {HTMLInputElement} */ (
		element
	);
	return {
		...((type === 'checkbox' || type === 'radio') && {
			checked: indeterminate ? 'mixed' : checked,
		}),
		...(readOnly && { readonly: true }),
		...(required && { required }),
		...(matches(element, ':user-invalid') && { invalid: true }),
	};
}

/**
 * As they are printed: " [checked] [disabled]".
 * @param {Element} element
 * @param {string} role
 * @param {string[]} names Of its attributes.
 */
function statesOf(element, role, names) {
	let states = '';
	if (role === 'heading') {
		const level = parseInt(attribute(element, 'aria-level') ?? tagOf(element).slice(1));
		states += ` [level=${level > 0 && level < 10 ? level : 2}]`;
	}
	const control = CONTROLS.has(role);
	if ((control && role !== 'link') || names.some((name) => name.startsWith('aria-'))) {
		const native = nativeFlags(element);
		for (const flag of FLAGS) {
			const value = String(native[flag] ?? attribute(element, `aria-${flag}`));
			if (value === 'true') states += ` [${flag}]`;
			else if (value === 'mixed') states += ` [${flag}=mixed]`;
		}
		if (control && isDisabled(element)) states += ' [disabled]';
	}
	if (control && element instanceof HTMLInputElement) {
		if (isSecret(element)) states += ' [type=password]';
		else if (element.type === 'file' || (role === 'textbox' && PICKED.has(element.type)))
			states += ` [type=${element.type}]`;
	}
	return states;
}

/**
 * What a field holds, or null for any other element.
 * @param {Element} element
 * @param {string} role
 */
function fieldValue(element, role) {
	if (element instanceof HTMLInputElement) {
		if (element.files) return [...element.files].map((file) => file.name).join(', ');
		if (/^(button|checkbox|image|radio|reset|submit)$/.test(element.type)) return '';
		return element.value && isSecret(element) ? '(hidden)' : element.value;
	}
	if (element instanceof HTMLTextAreaElement) return element.value;
	if (element instanceof HTMLProgressElement)
		return element.position < 0 ? '' : `${element.value}`;
	if (element instanceof HTMLMeterElement) return `${element.value}`;
	if (/^(meter|progressbar|scrollbar|slider|spinbutton)$/.test(role) && !firstChild(element))
		return attribute(element, 'aria-valuetext') ?? attribute(element, 'aria-valuenow');
	return null;
}
