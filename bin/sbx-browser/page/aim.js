/* Where the pointer must go to meet an element, and whether it did. */

/** @typedef {{x: number, y: number}} Point In a frame's viewport. */

const FRAME_WAIT_MS = 100;
/* A dialog may end an action before it has called landed(). */
const SHOT_MS = 5000;
const AT_ONCE = /** @type {ScrollBehavior} */ ('instant');
/* Within a box: its middle first, as a person would. */
const SPOTS = [
	[0.5, 0.5],
	[0.15, 0.5],
	[0.85, 0.5],
	[0.5, 0.15],
	[0.5, 0.85],
];

/**
 * For a message, in the form of a snapshot's line.
 * @param {Element} element
 */
function mention(element) {
	const known =
		nearest(
			element,
			(outer) => CONTROLS.has(roleOf(outer)) || roleOf(outer).endsWith('dialog'),
		) ?? element;
	const role = roleOf(known);
	const name =
		nameOf(known, role) || (known instanceof HTMLElement ? squeeze(known.innerText) : '');
	const id = attribute(known, 'id');
	const kind = role || harmless(shortened(`${tagOf(known)}${id ? `#${squeeze(id)}` : ''}`, 40));
	return `${kind}${name && ` ${harmless(shortened(name, 80), true)}`} [ref=${refOf(known)}]`;
}

/** @param {Point} point */
function elementAt({ x, y }) {
	let element = document.elementFromPoint(x, y);
	for (let inner; element && (inner = shadowOf(element)?.elementFromPoint(x, y)); element = inner)
		if (inner === element || rootOf(inner) !== shadowOf(element)) break;
	return element;
}

/**
 * Whether what happens to `hit` happens to `target`: a control within it would take it instead.
 * @param {Element?} hit
 * @param {Element} target
 */
function reaches(hit, target) {
	const labels = labelsOf(target);
	/** @param {Element} element */
	const isTarget = (element) => element === target || labels.some((label) => label === element);
	/* Text in a slot counts as its host's, though the control around the slot gets the event. */
	if (
		hit &&
		shadowOf(hit) &&
		nearest(target, (outer) => outer === hit) &&
		target.querySelector('slot')
	)
		return true;
	const taker = nearest(
		hit,
		(outer) => isTarget(outer) || (labels.length && matches(outer, ':any-link')),
	);
	return !!taker && isTarget(taker);
}

/** @param {Element} element */
function boxesOf(element) {
	const range = new Range();
	range.selectNodeContents(element);
	/** @param {DOMRectList} boxes */
	const solid = (boxes) =>
		[...boxes].filter((box) => box.width > 0 && box.height > 0).slice(0, 8);
	const own = solid(element.getClientRects());
	if (getComputedStyle(element).visibility !== 'visible') return [];
	return own.length ? own : solid(range.getClientRects());
}

/**
 * The points of an element that lie in the viewport.
 * @param {Element} element
 */
function pointsOf(element) {
	return boxesOf(element).flatMap((box) => {
		const left = Math.max(box.left, 0),
			width = Math.min(box.right, innerWidth) - left;
		const top = Math.max(box.top, 0),
			height = Math.min(box.bottom, innerHeight) - top;
		if (width <= 0 || height <= 0) return [];
		return SPOTS.map(([across, down]) => ({
			x: left + width * across,
			y: top + height * down,
		}));
	});
}

/**
 * @param {Element} element
 * @param {string} why
 */
const unfit = (element, why) => new Refusal('conflict', `${refOf(element)} ${why}`);

/**
 * @param {Element} element
 * @param {Point | undefined} point Where it should have been.
 */
function outOfReach(element, point) {
	const cover = point && elementAt(point);
	if (!cover) return unfit(element, 'is outside the page, and no scrolling shows it');
	if (getComputedStyle(element).pointerEvents === 'none')
		return unfit(element, 'takes no pointer events');
	if (nearest(element, (outer) => attribute(outer, 'inert') !== null))
		return unfit(element, 'is inert');
	if (cover === document.body || cover === document.documentElement)
		return unfit(element, "is clipped, or covered by the page's background");
	return unfit(element, `is covered by ${mention(cover)}`);
}

/**
 * Scrolls only if it must. A field may be met through a label.
 * @param {Element} element
 */
function pointAt(element) {
	const faces = [element, ...labelsOf(element)].filter((face) => boxesOf(face).length);
	if (!faces.length) throw unfit(element, 'is not visible');
	/** @type {(ScrollLogicalPosition | null)[]} A sticky bar may lie over any one place. */
	const places =
		window === top ? [null, 'center', 'end', 'start'] : ['nearest', 'center', 'end', 'start'];
	/** @type {Refusal | undefined} */
	let refusal;
	for (const block of places) {
		for (const face of faces) {
			if (block)
				face.scrollIntoView({
					block,
					inline: block === 'nearest' ? block : 'center',
					behavior: AT_ONCE,
				});
			const points = pointsOf(face).filter((point) => reaches(elementAt(point), element));
			/* Best is a point that no control inside the element would take. */
			const point =
				points.find((candidate) => isOwn(elementAt(candidate), element)) ??
				points.find((candidate) => !isRival(elementAt(candidate), element));
			if (point) return point;
		}
		if (block === 'center') refusal = outOfReach(element, pointsOf(faces[0])[0]);
	}
	throw refusal;
}

/**
 * @param {Element?} hit
 * @param {Element} target
 */
const isOwn = (hit, target) =>
	(nearest(hit, (outer) => outer === target || CONTROLS.has(roleOf(outer))) ?? target) === target;

/**
 * Whether a button or link of another name, within a named target, would take the click.
 * @param {Element?} hit
 * @param {Element} target
 */
function isRival(hit, target) {
	const inner = nearest(hit, (outer) => outer === target || CONTROLS.has(roleOf(outer)));
	if (!inner || !CONTROLS.has(roleOf(target)) || !['button', 'link'].includes(roleOf(inner)))
		return false;
	const [ours, its] = [target, inner].map((element) => nameOf(element, roleOf(element)));
	return Boolean(ours && its) && ours !== its;
}

/** A frame that is out of view is never drawn, and where scripts are forbidden no timer fires. */
const nextFrame = () =>
	new Promise((resolve) => {
		requestAnimationFrame(resolve);
		setTimeout(resolve, FRAME_WAIT_MS);
		const timer = new Animation(new KeyframeEffect(null, null, FRAME_WAIT_MS));
		timer.play();
		timer.finished.then(resolve);
	});

/** The browser sends the pointer to a frame by what it drew last. */
const drawn = () => nextFrame().then(nextFrame);

/**
 * @type {{element: Element, point: Point, until: number, seen: boolean, miss?: Refusal}?}
 * The click that is on its way. The page may change between the aim and the press.
 */
let shot = null;

/** @param {Event} event */
function guardShot(event) {
	if (!shot || !event.isTrusted || performance.now() > shot.until) return;
	if (!shot.seen && !reaches(elementAt(shot.point), shot.element))
		shot.miss = outOfReach(shot.element, shot.point);
	shot.seen = true;
	if (!shot.miss) return;
	event.preventDefault();
	event.stopImmediatePropagation();
}

const PRESS_EVENTS = words(
	'auxclick click contextmenu dblclick mousedown mouseup pointerdown pointerup',
);

/** @param {{ref: string, click?: boolean}} args */
function aim({ ref, click }) {
	const element = elementOf(ref);
	shot = null;
	if (click && isDisabled(element)) throw unfit(element, 'is disabled');
	const point = pointAt(element);
	if (click) {
		/* Each time: document.open() drops listeners. */
		PRESS_EVENTS.forEach((type) => addEventListener(type, guardShot, true));
		shot = { element, point, until: performance.now() + SHOT_MS, seen: false };
	}
	return point;
}

/** @param {Element?} element */
const scrollerOf = (element) =>
	nearest(element, (outer) => scrolls(outer, getComputedStyle(outer))) ??
	document.scrollingElement ??
	document.documentElement;

const middle = () => ({ x: innerWidth / 2, y: innerHeight / 2 });

/**
 * A point of the viewport, or of the whole page; by default the middle.
 * @param {{fullPage: boolean} & Partial<Point>} args
 */
async function aimAt({ x, y, fullPage }) {
	shot = null;
	if (x === undefined || y === undefined) return middle();
	if (fullPage) {
		if (!elementAt({ x: x - scrollX, y: y - scrollY })) {
			scrollTo({ left: x - middle().x, top: y - middle().y, behavior: AT_ONCE });
			await drawn();
		}
		[x, y] = [x - scrollX, y - scrollY];
	}
	if (x < 0 || y < 0 || x >= innerWidth || y >= innerHeight)
		throw new Refusal('invalid_request', 'x and y lie outside the page');
	return { x, y };
}

/**
 * Where a point of a frame lies in this one.
 * @param {HTMLElement} frame
 * @param {Point} inner
 */
function outerPoint(frame, { x, y }) {
	const box = frame.getBoundingClientRect();
	const { paddingLeft, paddingTop } = getComputedStyle(frame);
	const across = (frame.clientLeft + parseFloat(paddingLeft) + x) / frame.offsetWidth;
	const down = (frame.clientTop + parseFloat(paddingTop) + y) / frame.offsetHeight;
	return { x: box.left + across * box.width, y: box.top + down * box.height };
}

/**
 * Carries a point out of the frame that `ref` holds, into this one.
 * @param {{ref: string} & Point} args
 */
async function aimThrough({ ref, ...inner }) {
	const frame = /** @type {HTMLElement} */ (elementOf(ref));
	if (!isShown(frame) || !frame.offsetWidth || !frame.offsetHeight)
		throw unfit(frame, 'is not visible');
	const reached = () => elementAt(outerPoint(frame, inner)) === frame;
	if (!reached()) frame.scrollIntoView({ block: 'center', inline: 'center', behavior: AT_ONCE });
	/* It may be larger than what shows it. */
	if (!reached()) {
		const { x, y } = outerPoint(frame, inner);
		scrollerOf(frame).scrollBy({
			left: x - middle().x,
			top: y - middle().y,
			behavior: AT_ONCE,
		});
	}
	await drawn();
	if (!reached()) throw outOfReach(frame, outerPoint(frame, inner));
	return outerPoint(frame, inner);
}

/** Ends the click that aim() began. */
function landed() {
	const last = shot;
	shot = null;
	if (last?.miss) throw last.miss;
	/* The page's own listeners may have kept the events from ours. */
	if (
		last &&
		!last.seen &&
		last.element.isConnected &&
		!matches(last.element, ':hover') &&
		!labelsOf(last.element).some((label) => matches(label, ':hover'))
	)
		throw unfit(last.element, 'did not get the click: it moved, or a frame came over it');
	return {};
}
