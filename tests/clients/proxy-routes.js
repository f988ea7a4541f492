// More routes for origin.js: servers that stream, stall and misbehave.
"use strict";
const fs = require("fs");

const dir = process.argv[2];
const word = (request, place) => request.url.split("/")[place];
const file = (request) => fs.readFileSync(`${dir}/files/${word(request, 2)}`);

module.exports = {
	// /raw/FILE/keep|end|reset: the file is the whole response.
	raw(request) {
		const { socket } = request;
		const after = { keep() {}, end: () => socket.end(), reset: () => socket.resetAndDestroy() };
		socket.write(file(request), after[word(request, 3)]);
	},
	// /chunks/FILE
	chunks(request, response) {
		const content = file(request);
		for (let at = 0; at < content.length; at += 70001) response.write(content.subarray(at, at + 70001));
		response.end();
	},
	// The body comes back as it arrives.
	back(request, response) {
		request.pipe(response);
	},
	// Answers before it has read the body, and reads no more.
	early(request, response) {
		response.writeHead(413, { connection: "close" }).end("too much\n");
	},
	// /stall[/begun]: never finishes. DIR/left appears when its client has gone.
	stall(request, response) {
		if (word(request, 2)) response.write("begun\n");
		request.socket.on("close", () => fs.writeFileSync(`${dir}/left`, ""));
	},
	// Sends for as long as it is read, up to 4 GiB. DIR/stalled appears once it has had to wait.
	flood(request, response) {
		const block = Buffer.alloc(1 << 16);
		const waiting = setTimeout(() => fs.writeFileSync(`${dir}/stalled`, ""), 300);
		let left = 1 << 16;
		const more = () => {
			waiting.refresh();
			if (left--) response.write(block, (error) => error || more());
		};
		response.setHeader("content-length", 2 ** 32);
		more();
	},
};
