// proxy-many.js HOST:PORT COUNT FILE...: sends the files in turn, each on a connection of its own
// that it half-closes, and prints how often each status came back first.
"use strict";
const fs = require("fs");
const net = require("net");

const [place, count, ...files] = process.argv.slice(2);
const [host, port] = place.split(":");
const requests = files.map((file) => fs.readFileSync(file));
const statuses = {};
let begun = 0;

function next() {
	if (begun >= Number(count)) return;
	let answer = "";
	net.connect(Number(port), host)
		.end(requests[begun++ % requests.length])
		.on("data", (part) => (answer += part))
		.on("error", () => {})
		.on("close", () => {
			const status = answer.split(" ")[1] || "none";
			statuses[status] = (statuses[status] || 0) + 1;
			next();
		});
}

for (let i = 0; i < 8; i++) next();
process.on("exit", () => console.log(JSON.stringify(statuses)));
