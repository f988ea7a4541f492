/*
 * Reading a hostile document, and the refs that stand for its elements.
 *
 * The files of this directory are one script, which runs in an isolated world of each frame: the
 * page shares its nodes with it, and neither its globals nor its prototypes.
 */
'use strict';

/**
 * A form's fields hide its properties in every world, as <input name=nextSibling> does. So what
 * is read of any node at all is read through the prototype.
 * @param {object} prototype
 * @param {string} name
 */
function unhidden(prototype, name) {
	const { get, value } = Object.getOwnPropertyDescriptor(prototype, name) ?? {};
	return Function.prototype.call.bind(get ?? value);
}

/** @type {(node: Node) => Node?} */
const firstChild = unhidden(Node.prototype, 'firstChild');
/** @type {(node: Node) => Node?} */
const nextSibling = unhidden(Node.prototype, 'nextSibling');
/** @type {(node: Node) => Node?} */
const parentNode = unhidden(Node.prototype, 'parentNode');
/** @type {(node: Node) => Document | ShadowRoot} */
const rootOf = unhidden(Node.prototype, 'getRootNode');
/** @type {(element: Element) => string} */
const tagOf = unhidden(Element.prototype, 'localName');
/** @type {(element: Element, name: string) => string?} */
const attribute = unhidden(Element.prototype, 'getAttribute');
/** @type {(element: Element) => string[]} */
const attributeNames = unhidden(Element.prototype, 'getAttributeNames');
/** @type {(element: Element, selector: string) => boolean} */
const matches = unhidden(Element.prototype, 'matches');
/** @type {(element: Element) => ShadowRoot?} */
const openRoot = unhidden(Element.prototype, 'shadowRoot');
/** @type {(element: Element) => HTMLSlotElement?} */
const slotOf = unhidden(Element.prototype, 'assignedSlot');

/** @type {WeakMap<Element, ShadowRoot>} The closed roots that the debugger has handed over. */
const closedRoots = new WeakMap();

/** @param {Element} element */
const shadowOf = (element) => openRoot(element) ?? closedRoots.get(element);

/**
 * The children as they are laid out, through shadow roots and slots.
 * @param {Element} element
 * @param {string} tag
 * @param {(child: Node) => void} visit
 */
function eachChild(element, tag, visit) {
	if (tag === 'slot' && element instanceof HTMLSlotElement && element.assignedNodes().length) {
		element.assignedNodes().forEach((child) => visit(child));
	} else if (tag === 'details' && attribute(element, 'open') === null) {
		const summary = element.querySelector(':scope > summary');
		if (summary) visit(summary);
	} else {
		const first = firstChild(shadowOf(element) ?? element);
		for (let child = first; child; child = nextSibling(child)) visit(child);
	}
}

/**
 * The nearest of an element and those around it, as they are laid out, that passes a test.
 * @param {Element?} element
 * @param {(element: Element) => unknown} test
 */
function nearest(element, test) {
	while (element && !test(element)) {
		const parent = slotOf(element) ?? parentNode(element);
		if (parent instanceof ShadowRoot) element = parent.host;
		else element = parent instanceof Element ? parent : null;
	}
	return element;
}

/** The element that keys go to. */
function focused() {
	let element = document.activeElement;
	for (let inner; element && (inner = shadowOf(element)?.activeElement);) element = inner;
	return element;
}

/** @param {Element} element */
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

/** @param {Element} element */
const labelsOf = (element) => Array.from(/** @type {HTMLInputElement} */ (element).labels ?? []);

/** @param {string} text */
const squeeze = (text) => text.replace(/[\s\p{Cc}]+/gu, ' ').trim();

/** An error for the caller, with one of the codes of sbx-protocol(7). */
class Refusal extends Error {
	/**
	 * @param {string} code
	 * @param {string} message
	 */
	constructor(code, message) {
		super(message);
		this.code = code;
	}
}

/* The numbers are the tab's, and outlive this document: each call says how many are taken. */
const refs = {
	prefix: '',
	given: 0,
	/** @type {WeakMap<Element, string>} */
	byElement: new WeakMap(),
	/** @type {Map<string, WeakRef<Element>>} */
	byName: new Map(),
};

const forgotten = new FinalizationRegistry((ref) => refs.byName.delete(ref));

/** @param {Element} element */
function refOf(element) {
	let ref = refs.byElement.get(element);
	if (!ref) {
		ref = `${refs.prefix}${++refs.given}`;
		refs.byElement.set(element, ref);
		refs.byName.set(ref, new WeakRef(element));
		forgotten.register(element, ref);
	}
	return ref;
}

/** @param {string} ref */
function elementOf(ref) {
	const element = refs.byName.get(ref)?.deref();
	if (!element?.isConnected || element.ownerDocument !== document)
		throw new Refusal('stale_ref', `${ref} is not in the page now: take a new snapshot`);
	return element;
}

/* Going back may bring this very document back from the browser's cache. */
addEventListener('pagehide', (event) => {
	if (!event.isTrusted) return;
	refs.byElement = new WeakMap();
	refs.byName.clear();
});
