/* One walk of a document as it is laid out, which keeps what a reader needs of it. */

/**
 * @typedef {object} Item One line of a snapshot, and those beneath it.
 * @property {Element} element
 * @property {string} role
 * @property {string} name
 * @property {string} states
 * @property {boolean} acts Whether there is something to do with it.
 * @property {boolean} hasRef
 * @property {Child[]} children
 *
 * @typedef {Item | string} Child
 *
 * @typedef {object} Walk
 * @property {Child[]} into The children of the item that is being read.
 * @property {string} text The line of text so far.
 * @property {boolean} verbatim Whether the spaces of that line count.
 * @property {number} depth
 * @property {Element?} focus
 * @property {string} sought With find: blocks are items too, so that any text can get a ref.
 * @property {Element[]} hosts Elements that may have a closed shadow root.
 *
 * @typedef {{visible: boolean, verbatim: boolean, pointer: boolean}} Inherited
 */

const DEPTH_MAX = 500;
/* Without a name or children these still tell something. */
const SHOWN_EMPTY = words(
	'audio canvas cell columnheader gridcell iframe img progressbar rowheader video',
);
const ACTIVE_ATTRIBUTES = words(
	'draggable onclick ondblclick onmousedown onmouseenter onmouseover',
);

/** @type {WeakSet<Element>} Those that the debugger has been asked about. */
const askedHosts = new WeakSet();

/** @param {Walk} walk */
function endLine(walk) {
	if (!walk.text) return;
	const line = walk.verbatim ? walk.text.replace(/^\s*\n/, '').trimEnd() : squeeze(walk.text);
	if (line) walk.into.push(line);
	walk.text = '';
	walk.verbatim = false;
}

/**
 * @param {Walk} walk
 * @param {Element} element
 * @param {string} tag
 * @param {Inherited} inherited
 */
function readChildren(walk, element, tag, inherited) {
	if (OPAQUE.has(tag)) return;
	if (walk.depth >= DEPTH_MAX) {
		walk.text += element instanceof HTMLElement ? element.innerText : '';
		return;
	}
	walk.depth++;
	eachChild(element, tag, (child) => {
		if (child instanceof Text) {
			if (!inherited.visible) return;
			walk.text += child.data;
			if (inherited.verbatim) walk.verbatim = true;
		} else if (child instanceof Element) {
			readElement(walk, child, inherited);
		}
	});
	walk.depth--;
}

/**
 * Script cannot tell a closed shadow root. Custom elements often have one, and so may an empty
 * element that takes up room.
 * @param {Element} element
 * @param {string} tag
 */
function mayBeHost(element, tag) {
	const likely = tag.includes('-')
		? matches(element, ':defined')
		: (tag === 'div' || tag === 'span') &&
			!firstChild(element) &&
			element.getBoundingClientRect().height > 0 &&
			element.getBoundingClientRect().width > 0;
	return likely && !shadowOf(element) && !askedHosts.has(element);
}

/**
 * A field that is hidden is still worked through its label, or by upload.
 * @param {Element} element
 */
const worksHidden = (element) =>
	element instanceof HTMLInputElement &&
	(element.type === 'file' ||
		(/^(checkbox|radio)$/.test(element.type) && labelsOf(element).some(isShown)));

/**
 * @param {Element} element
 * @param {CSSStyleDeclaration} style
 */
function scrolls(element, style) {
	if (!/auto|scroll/.test(style.overflow) || element === document.documentElement) return false;
	return (
		element.scrollHeight > element.clientHeight + 1 ||
		element.scrollWidth > element.clientWidth + 1
	);
}

/** @param {string} text */
const unspaced = (text) => text.replace(/\s+/g, '');

/**
 * @param {Child} child
 * @returns {string}
 */
const textOf = (child) =>
	typeof child === 'string' ? child : child.name || child.children.map(textOf).join(' ');

/**
 * Takes out the text that an item's name, or that of a field beside it, says already.
 * @param {Item} item
 */
function dropRepeats(item) {
	const { name, children } = item;
	if (
		name &&
		NAMED_BY_CONTENT.has(item.role) &&
		unspaced(name).includes(unspaced(children.map(textOf).join('')))
	) {
		item.children = children.filter(holdsControl);
	} else if (children.length > 1) {
		/** @type {(other: Child | undefined, text: string) => boolean} */
		const labels = (other, text) =>
			typeof other === 'object' &&
			other.name === text &&
			!/^(button|heading|link)$/.test(other.role);
		item.children = children.filter(
			(child, i) =>
				typeof child !== 'string' ||
				!(
					(i === 0 && child === name) ||
					labels(children[i + 1], child) ||
					labels(children[i - 1], child)
				),
		);
	}
}

/**
 * @param {Child} child
 * @returns {boolean}
 */
const holdsControl = (child) =>
	typeof child !== 'string' && (child.acts || child.children.some(holdsControl));

/**
 * Fills an item, and adds it to the walk unless it tells nothing.
 * @param {Walk} walk
 * @param {Item} item
 * @param {string} tag
 * @param {Inherited} inherited
 */
function readItem(walk, item, tag, inherited) {
	endLine(walk);
	const outer = walk.into;
	const value = fieldValue(item.element, item.role);
	if (value === null) {
		walk.into = item.children;
		if (tag !== 'option') readChildren(walk, item.element, tag, inherited);
		endLine(walk);
		walk.into = outer;
		dropRepeats(item);
	} else if (value) {
		item.children.push(value);
	} else if (item.role === 'button' && item.element instanceof HTMLInputElement) {
		/* Its face may say something else than its name. */
		if (squeeze(item.element.value) !== item.name && item.element.value)
			item.children.push(item.element.value);
	}
	const [first, second] = item.children;
	const bare = !item.name && !item.states && !item.acts;
	if (bare && !first && !SHOWN_EMPTY.has(item.role)) return;
	const wraps =
		bare && !second && typeof first === 'object' && /^(listitem|paragraph)$/.test(item.role);
	outer.push(wraps ? first : item);
}

/**
 * @param {Walk} walk
 * @param {Element} element
 * @param {Inherited} outer
 */
function readElement(walk, element, outer) {
	const style = getComputedStyle(element);
	const display = style.display;
	const tag = tagOf(element);
	if (display === 'none' && !worksHidden(element)) return;
	const block = display !== 'inline' && display !== 'contents';
	const inherited = {
		visible: style.visibility === 'visible',
		verbatim: block ? /^(pre|break)/.test(style.whiteSpace) : outer.verbatim,
		pointer: outer.pointer || style.cursor === 'pointer',
	};
	if (tag === 'br') {
		walk.text += '\n';
		return;
	}
	if (mayBeHost(element, tag)) walk.hosts.push(element);
	const item =
		inherited.visible || worksHidden(element)
			? itemOf(walk, element, tag, block ? style : null, inherited.pointer && !outer.pointer)
			: null;
	const skipped = block && style.getPropertyValue('content-visibility') === 'hidden';
	if (item) {
		readItem(walk, item, skipped ? 'script' : tag, inherited);
	} else if (!skipped) {
		const breaks = block && !display.startsWith('inline');
		if (breaks) endLine(walk);
		if (inherited.visible && !firstChild(element) && !OPAQUE.has(tag))
			walk.text += generatedText(element, '::before') + generatedText(element, '::after');
		readChildren(walk, element, tag, inherited);
		if (breaks) endLine(walk);
	}
}

/**
 * An element's item, as yet without children; or null if it only wraps others.
 * @param {Walk} walk
 * @param {Element} element
 * @param {string} tag
 * @param {CSSStyleDeclaration?} blockStyle Unless it is inline.
 * @param {boolean} pointer Whether the pointer turns into a hand here.
 * @returns {Item?}
 */
function itemOf(walk, element, tag, blockStyle, pointer) {
	const names = attributeNames(element);
	const role = roleOf(element, tag, names);
	const control = CONTROLS.has(role);
	const clickable =
		!control &&
		!(tag === 'label' && /** @type {HTMLLabelElement} */ (element).control) &&
		(pointer ||
			names.some((name) => ACTIVE_ATTRIBUTES.has(name)) ||
			(names.includes('tabindex') && Number(attribute(element, 'tabindex')) >= 0));
	const scrollable = !control && !!blockStyle && scrolls(element, blockStyle);
	const labelled = names.includes('aria-label') || names.includes('aria-labelledby');
	const findable =
		walk.sought &&
		(blockStyle || squeeze(element.textContent ?? '').toLowerCase() === walk.sought);
	if (!role && !clickable && !scrollable && !labelled && !findable) return null;

	const named =
		control ||
		labelled ||
		PLACES.has(role) ||
		names.includes('title') ||
		/^(group|meter|progressbar|status|tooltip)$/.test(role);
	const acts = control || clickable || scrollable || role === 'iframe';
	return {
		element,
		role: role || 'generic',
		name: named ? nameOf(element, role) : '',
		states:
			statesOf(element, role, names) +
			(element === walk.focus && acts ? ' [active]' : '') +
			(clickable ? ' [clickable]' : '') +
			(scrollable ? ' [scrollable]' : ''),
		acts,
		/* The options of a <select> are chosen by their text. */
		hasRef: (acts && tag !== 'option') || PLACES.has(role),
		children: [],
	};
}

/**
 * @param {Element?} root
 * @param {string} sought
 */
function readTree(root, sought) {
	/** @type {Item} */
	const top = {
		element: document.documentElement,
		role: '',
		name: '',
		states: '',
		acts: false,
		hasRef: false,
		children: [],
	};
	/** @type {Walk} */
	const walk = {
		into: top.children,
		text: '',
		verbatim: false,
		depth: 0,
		focus: focused(),
		sought,
		hosts: [],
	};
	if (root) readElement(walk, root, { visible: true, verbatim: false, pointer: false });
	endLine(walk);
	dropRepeats(top);
	return { children: top.children, hosts: walk.hosts };
}
