// axtree.js URL: the roles and names of Chromium's own accessibility tree, in order, as JSON.
'use strict';
const { spawn } = require('child_process');

const browser = spawn(
	'chromium-headless-shell',
	['--no-sandbox', '--remote-debugging-pipe', '--window-size=1280,800'],
	{ stdio: ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'] },
);
const waiting = new Map();
const arrival = (key) => new Promise((resolve) => waiting.set(key, resolve));
let unread = '';
let lastId = 0;

browser.stdio[4].setEncoding('utf8').on('data', (data) => {
	unread += data;
	if (!data.includes('\0')) return;
	const messages = unread.split('\0');
	unread = messages.pop();
	for (const { id, method, result } of messages.map((text) => JSON.parse(text)))
		waiting.get(id ?? method)?.(result);
});

function send(method, params, sessionId) {
	browser.stdio[3].write(`${JSON.stringify({ id: ++lastId, method, params, sessionId })}\0`);
	return arrival(lastId);
}

async function main(url) {
	const { targetId } = await send('Target.createTarget', { url: 'about:blank' });
	const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
	await send('Page.enable', {}, sessionId);
	await Promise.all([arrival('Page.loadEventFired'), send('Page.navigate', { url }, sessionId)]);
	const { nodes } = await send('Accessibility.getFullAXTree', {}, sessionId);
	const byId = new Map(nodes.map((node) => [node.nodeId, node]));
	const flat = (node) =>
		node ? [node, ...node.childIds.flatMap((id) => flat(byId.get(id)))] : [];
	const shown = flat(nodes[0]).filter((node) => !node.ignored);
	const pairs = shown.map(({ role, name }) => [role.value, name?.value ?? '']);
	console.log(JSON.stringify(pairs));
	await send('Browser.close');
}

main(process.argv[2]);
