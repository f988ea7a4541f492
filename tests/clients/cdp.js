// cdp.js playwright|puppeteer WORK URL [ARG...]: an unmodified CDP client, which does one of the
// works below and prints what came of it.
"use strict";
const crypto = require("crypto");

const clients = {
	async playwright(url) {
		const browser = await require("playwright-core").chromium.connectOverCDP(url);
		const context = browser.contexts()[0];
		return {
			open: () => context.newPage(),
			session: (page) => context.newCDPSession(page),
			leave: () => browser.close(),
		};
	},
	async puppeteer(url) {
		const browser = await require("puppeteer-core").connect({ browserWSEndpoint: url });
		return {
			open: () => browser.newPage(),
			session: (page) => page.createCDPSession(),
			leave: () => browser.disconnect(),
		};
	},
};

async function evaluate(session, expression) {
	return (await session.send("Runtime.evaluate", { expression, returnByValue: true })).result.value;
}

// A block of a prime length, so that a piece which is lost, doubled or moved shows.
const block = crypto.randomBytes(65536).toString("base64").slice(0, 65521);
const filling = (size) => `"".padEnd(${size}, "${block}")`;

// Each moves one message of that size, checks it, and gives the milliseconds that it took.
const ways = {
	async down(session, size) {
		const began = performance.now();
		const got = await evaluate(session, filling(size));
		const took = performance.now() - began;
		if (got !== "".padEnd(size, block)) throw new Error("it came down changed");
		return took;
	},
	async up(session, size) {
		const expression = `"${"".padEnd(size, block)}" === ${filling(size)}`;
		const began = performance.now();
		if ((await evaluate(session, expression)) !== true) throw new Error("it went up changed");
		return performance.now() - began;
	},
};

const works = {
	// Types the word into a page of its own, and reads back what a click made of it.
	async form(client, page, word) {
		await page.setContent(`<input><button onclick="document.title =
			document.querySelector('input').value.toUpperCase()">Go</button>`);
		await page.type("input", word);
		await page.$eval("button", (button) => button.click());
		return page.title();
	},
	// Prints MiB/s.
	async move(client, page, way, mib) {
		return (mib * 1000) / (await ways[way](await client.session(page), mib << 20));
	},
};

async function main([name, work, url, ...args]) {
	const client = await clients[name](url);
	const page = await client.open();
	console.log(String(await works[work](client, page, ...args)));
	await page.close();
	await client.leave();
}

main(process.argv.slice(2)).catch((error) => {
	console.error(error.message.slice(0, 2000));
	process.exit(1);
});
