/* The page's half of typing, choosing, uploading and scrolling. */

const VALUE_SHOWN_MAX = 200;
const REST_FRAMES_MAX = 60;

/**
 * @param {Element} element
 * @param {string} what
 */
const wrongKind = (element, what) =>
	new Refusal('invalid_request', `${mention(element)} is not ${what}`);

/**
 * The field that a ref means, if a person could use it now.
 * @param {string} ref
 */
function usable(ref) {
	const element = elementOf(ref);
	if (isDisabled(element)) throw unfit(element, 'is disabled');
	pointAt(element);
	return /** @type {HTMLElement} */ (element);
}

/** @param {Element} field */
function announce(field) {
	field.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
	field.dispatchEvent(new Event('change', { bubbles: true }));
}

/**
 * Such a field takes keys in an order that depends on the locale, or none.
 * @param {HTMLInputElement} input
 * @param {string} text
 */
function pick(input, text) {
	const before = input.value;
	input.value = text;
	if (input.value.toLowerCase() !== text.toLowerCase()) {
		input.value = before;
		throw new Refusal(
			'invalid_request',
			`${refOf(input)} takes a ${input.type} in HTML's form and within its range`,
		);
	}
	announce(input);
}

/** @param {{ref: string}} args */
function focusOn({ ref }) {
	const element = usable(ref);
	element.focus({ preventScroll: true });
	if (!nearest(focused(), (outer) => outer === element))
		throw unfit(element, 'does not take the focus');
	return {};
}

/**
 * @type {{field: Element, until: number, seen: boolean, miss?: Refusal}?}
 * The text that is on its way. The page may move the focus before it comes.
 */
let typing = null;

/**
 * After the first key the focus is free to move, as it does along the boxes of a code.
 * @param {Event} event
 */
function guardTyping(event) {
	if (!typing || !event.isTrusted || performance.now() > typing.until) return;
	const { field, seen } = typing;
	if (!seen && !nearest(focused(), (outer) => outer === field))
		typing.miss = unfit(field, `lost the focus to ${mention(focused() ?? document.body)}`);
	typing.seen = true;
	if (!typing.miss) return;
	event.preventDefault();
	event.stopImmediatePropagation();
}

const KEY_EVENTS = words('beforeinput keydown keyup');

/**
 * Readies a field for keys, which replace its text or follow it.
 * @param {{ref: string, text: string, append?: boolean}} args
 */
function beginTyping({ ref, text, append }) {
	const field = elementOf(ref);
	const native =
		field instanceof HTMLTextAreaElement ||
		(field instanceof HTMLInputElement &&
			!/^(button|checkbox|radio)$/.test(INPUT_ROLES.get(field.type) ?? ''));
	const editable = field instanceof HTMLElement && field.isContentEditable;
	if (
		!native &&
		!editable &&
		(tagOf(field) === 'select' || !/^(combobox|searchbox|textbox)$/.test(roleOf(field)))
	)
		throw wrongKind(field, 'a field for text');
	if ((native && field.readOnly) || attribute(field, 'aria-readonly') === 'true')
		throw unfit(field, 'is read-only');
	focusOn({ ref });
	if (field instanceof HTMLInputElement && PICKED.has(field.type)) {
		pick(field, text);
		return {};
	}
	if (native) field.select();
	else getSelection()?.selectAllChildren(field);
	if (append) getSelection()?.modify('move', 'forward', 'documentboundary');
	KEY_EVENTS.forEach((type) => addEventListener(type, guardTyping, true));
	typing = { field, until: performance.now() + SHOT_MS, seen: false };
	return { takesKeys: true };
}

/**
 * What the field made of the keys: it may have a limit, or take only digits.
 * @param {{ref: string, submit?: boolean}} args
 */
function typed({ ref, submit }) {
	const miss = typing?.miss;
	typing = null;
	if (miss) throw miss;
	if (submit) return {};
	const field = /** @type {HTMLElement} */ (elementOf(ref));
	const value = fieldValue(field, '') ?? field.innerText;
	return { value: shortened(value, VALUE_SHOWN_MAX).toWellFormed() };
}

/** @param {{ref: string, values?: string[]}} args */
function choose({ ref, values = [] }) {
	const list = usable(ref);
	if (!(list instanceof HTMLSelectElement))
		throw wrongKind(list, 'a <select>: click it, and then an option');
	if (!list.multiple && values.length !== 1)
		throw new Refusal('invalid_request', `${ref} takes one value`);
	const options = [...list.options];
	const chosen = values.map((value) => {
		const option =
			options.find(({ label }) => squeeze(label) === squeeze(value)) ??
			options.find((candidate) => candidate.value === value);
		const quoted = harmless(shortened(value, 80), true);
		if (!option) throw new Refusal('not_found', `${ref} has no option ${quoted}`);
		if (isDisabled(option)) throw unfit(list, `has the option ${quoted} disabled`);
		return option;
	});
	list.focus({ preventScroll: true });
	list.selectedIndex = -1;
	chosen.forEach((option) => (option.selected = true));
	announce(list);
	return {
		values: [...list.selectedOptions].map(({ value }) =>
			shortened(value, VALUE_SHOWN_MAX).toWellFormed(),
		),
	};
}

/** @param {{ref: string, paths: string[]}} args */
function checkUpload({ ref, paths }) {
	const input = elementOf(ref);
	if (!(input instanceof HTMLInputElement) || input.type !== 'file')
		throw wrongKind(input, 'an input for files');
	if (isDisabled(input)) throw unfit(input, 'is disabled');
	if (paths.length > 1 && !input.multiple)
		throw new Refusal('invalid_request', `${ref} takes one file`);
	return {};
}

/**
 * Waits until scrolling has ended, and tells where.
 * @param {{ref?: string}} args
 */
async function scrolled({ ref }) {
	const box = scrollerOf(ref ? elementOf(ref) : elementAt(middle()));
	for (
		let frames = 0, last = '';
		frames < REST_FRAMES_MAX && last !== `${box.scrollLeft} ${box.scrollTop}`;
		frames++
	) {
		last = `${box.scrollLeft} ${box.scrollTop}`;
		await drawn();
	}
	return {
		scrollX: Math.round(box.scrollLeft),
		scrollY: Math.round(box.scrollTop),
		maxScrollY: box.scrollHeight - box.clientHeight,
	};
}

/** @param {{ref: string}} args */
function reveal({ ref }) {
	const element = elementOf(ref);
	if (!boxesOf(element).length) throw unfit(element, 'is not visible');
	element.scrollIntoView({ block: 'center', inline: 'nearest', behavior: AT_ONCE });
	return scrolled({ ref });
}
