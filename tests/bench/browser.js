// Times one driver of Chromium, and prints a line "SERIES FIGURE" for each thing that it did.
//
//	node browser.js sbx|playwright|agent-browser CHROMIUM FORM-URL NAME=URL...
'use strict';

const { execFileSync, spawn } = require('child_process');
const { performance } = require('perf_hooks');
const net = require('net');
const readline = require('readline');

const [contender, chromium, form, ...pages] = process.argv.slice(2);
const KEYS = 'twenty keys in a row';

// One JSON line out, and the next one with an id back.
function asker(input, output) {
	const lines = readline.createInterface({ input: output })[Symbol.asyncIterator]();
	let id = 0;

	return async (message) => {
		input.write(JSON.stringify({ id: String(++id), ...message }) + '\n');
		for (;;) {
			const reply = JSON.parse((await lines.next()).value);

			if (reply.id === String(id)) return reply;
		}
	};
}

function insist(good, reply) {
	if (!good) throw new Error(JSON.stringify(reply).slice(0, 500));
}

function filter(program, args) {
	const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });

	return { ask: asker(child.stdin, child.stdout), end: () => child.stdin.end() };
}

// Each gives a driver whose `open` starts all that it needs and shows the first page.
const drivers = {
	async sbx() {
		const route = filter('sbx-route', []);
		let place = {};
		const call = async (tool, action, args, where = place) => {
			const reply = await route.ask({ tool, action, ...where, args });

			insist(reply.ok, reply);
			return reply.result;
		};

		await call('computer', 'list', {});
		return {
			async open(url) {
				const warmpool = process.env.POOL || 'none';
				const { computerId, pool } = await call('computer', 'create', { template: 'browser', warmpool });

				insist((pool || 'none') === warmpool, pool);
				const { sessionId, tabId } = await call('browser', 'open', { url }, { computerId });
				place = { computerId, sessionId, tabId };
			},
			navigate: (url) => call('browser', 'navigate', { url }),
			snapshot: async () => (await call('browser', 'snapshot', { maxBytes: '4M' })).snapshot,
			click: (ref) => call('browser', 'click', { ref }),
			type: (ref) => call('browser', 'type', { ref, text: KEYS }),
			async peakMib() {
				const command = "awk '/^VmHWM/ { print $2 / 1024 }' /proc/$(pgrep -x sbx-browser)/status";

				return (await call('shell', 'exec', { command }, { computerId: place.computerId })).stdout.trim();
			},
			place: () => place,
			async close() {
				await call('computer', 'remove', {}, { computerId: place.computerId });
				route.end();
			},
		};
	},

	async playwright() {
		const server = filter('playwright-mcp', [
			'--headless', '--no-sandbox', '--isolated', '--executable-path', chromium,
			'--allow-unrestricted-file-access', '--viewport-size', '1280x800',
			'--timeout-settle', '0', '--snapshot-mode', 'none',
		]);
		const call = async (name, args) => {
			const reply = await server.ask({
				jsonrpc: '2.0', method: 'tools/call', params: { name, arguments: args },
			});

			insist(reply.result && !reply.result.isError, reply);
			return reply.result.content[0].text;
		};
		const navigate = (url) => call('browser_navigate', { url });

		await server.ask({
			jsonrpc: '2.0', method: 'initialize',
			params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'bench', version: '1' } },
		});
		return {
			open: navigate,
			navigate,
			snapshot: () => call('browser_snapshot', {}),
			click: (target) => call('browser_click', { target }),
			type: (target) => call('browser_type', { target, text: KEYS, slowly: true }),
			close: () => call('browser_close', {}).then(server.end),
		};
	},

	async 'agent-browser'() {
		const env = { ...process.env, AGENT_BROWSER_EXECUTABLE_PATH: chromium, AGENT_BROWSER_ARGS: '--no-sandbox' };
		const command = (...args) => execFileSync('agent-browser', args, { env, stdio: 'ignore' });
		let socket, ask;
		const call = async (action, args) => {
			const reply = await ask({ action, ...args });

			insist(reply.success, reply);
			return reply.data;
		};

		return {
			open(url) {
				command('open', url);
				socket = net.connect(`${env.AGENT_BROWSER_SOCKET_DIR}/default.sock`);
				ask = asker(socket, socket);
			},
			navigate: (url) => call('navigate', { url }),
			snapshot: async () => (await call('snapshot')).snapshot,
			click: (ref) => call('click', { selector: `@${ref}` }),
			// It sends no key events, so its typing is not compared.
			close() {
				socket.destroy();
				command('close');
			},
		};
	},
};

async function time(series, work) {
	const began = performance.now();
	const result = await work();

	console.log(series, (performance.now() - began).toFixed(3));
	return result;
}

// A frame is 4 bytes of length and a picture, within frames of the stream.
function framesPerSecond(place) {
	const socket = net.connect(`${process.env.SBX_HOME}/run/route.sock`);
	const chunks = [];

	socket.write(JSON.stringify({ id: 1, tool: 'browser', action: 'screencast', stream: true, ...place }) + '\n');
	socket.on('data', (chunk) => chunks.push(chunk));
	return new Promise((resolve) => setTimeout(resolve, 3000)).then(() => {
		const all = Buffer.concat(chunks), parts = [];
		let count = 0;

		socket.destroy();
		for (let at = all.indexOf('\n') + 1; at + 4 <= all.length; at += 4 + all.readUIntBE(at + 1, 3))
			parts.push(all.subarray(at + 4, at + 4 + all.readUIntBE(at + 1, 3)));
		for (let at = 0, bytes = Buffer.concat(parts); at + 4 <= bytes.length; at += 4 + bytes.readUInt32BE(at))
			count++;
		return count / 3;
	});
}

async function measure(driver) {
	const controls = await driver.snapshot();
	const refOf = (name) => new RegExp(`"${name}".*?ref=(\\w+)`).exec(controls)[1];

	for (let i = 0; i < 10; i++) {
		await time('click', () => driver.click(refOf('Save')));
		if (driver.type) await time('type', () => driver.type(refOf('Name')));
	}
	insist(/Clicked 10\b/.test(await driver.snapshot()), 'the clicks did not arrive');
	for (const [, name, url] of pages.map((page) => /(.*?)=(.*)/.exec(page))) {
		await driver.navigate(url);
		console.log(`size.${name}`, Buffer.byteLength(await time(`snapshot.${name}`, driver.snapshot)) / 1000);
	}
	if (!driver.peakMib) return;
	console.log('memory', await driver.peakMib());
	await driver.navigate(`${form}#moving`);
	console.log('frames', (await framesPerSecond(driver.place())).toFixed(1));
}

drivers[contender]().then(async (driver) => {
	await time(process.env.POOL ? 'pooled' : 'first', () => driver.open(form));
	if (!process.env.POOL) await measure(driver);
	await driver.close();
});
