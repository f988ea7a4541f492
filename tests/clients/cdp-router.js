// cdp-router.js SOCKET: stands in for sbx-route and a computer that says whatever a test likes. The
// first result of cdp.connect is the file `result`; the browser keeps the head that it is sent in
// `asked`, answers with the file `answer`, and from then on echoes.
"use strict";
const fs = require("fs");
const net = require("net");

function frame(bytes) {
	const header = Buffer.from([1, 0, 0, 0]);
	header.writeUIntBE(bytes.length, 1, 3);
	return Buffer.concat([header, bytes]);
}

function serve(socket) {
	let input = Buffer.alloc(0);
	let take = takeLine;
	let answered = false;

	function takeLine() {
		const end = input.indexOf("\n");
		if (end < 0) return 0;
		const call = JSON.parse(input.subarray(0, end));
		const connects = call.stream && call.tool === "cdp";
		const result = connects ? fs.readFileSync("result", "utf8").trim() : "{}";
		if (!call.hello) socket.write(`{"id":${call.id},"ok":true,"result":${result}}\n`);
		if (connects) take = takeFrame;
		return end + 1;
	}

	function takeFrame() {
		const end = input.length < 4 ? Infinity : 4 + input.readUIntBE(1, 3);
		if (input.length < end) return 0;
		const bytes = input.subarray(4, end);
		if (!answered) fs.writeFileSync("asked", bytes);
		if (!bytes.length) socket.end();
		else if (!socket.write(frame(answered ? bytes : fs.readFileSync("answer")))) socket.pause();
		answered = true;
		return end;
	}

	socket.on("error", () => {});
	socket.on("drain", () => socket.resume());
	socket.on("data", (bytes) => {
		input = Buffer.concat([input, bytes]);
		for (let taken; (taken = take()); ) input = input.subarray(taken);
	});
}

net.createServer(serve).listen(process.argv[2]);
