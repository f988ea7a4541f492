// screencast.js SOCKET CALL COUNT [GATE]: watches until COUNT frames have come or the stream ends,
// and prints {frames, perSecond, ended}. The last frame is left in frame.jpg. With GATE, it makes
// GATE.waiting and reads nothing more until the file GATE is there.
"use strict";
const fs = require("fs");
const net = require("net");

const [path, call, count, gate] = process.argv.slice(2);
const socket = net.connect(path);
let wire = Buffer.alloc(0);
let stream = Buffer.alloc(0);
let answered = false;
let frames = 0;
let began;

function finish(ended) {
	const perSecond = ((frames - 1) * 1000) / (performance.now() - began);
	console.log(JSON.stringify({ frames, perSecond, ended }));
	process.exit(0);
}

function takeFrames() {
	while (stream.length >= 4 && stream.length >= 4 + stream.readUInt32BE(0)) {
		const jpeg = stream.subarray(4, 4 + stream.readUInt32BE(0));
		if (jpeg.readUInt16BE(0) !== 0xffd8 || jpeg.readUInt16BE(jpeg.length - 2) !== 0xffd9)
			throw new Error("not a whole JPEG");
		stream = stream.subarray(4 + jpeg.length);
		fs.writeFileSync("frame.new", jpeg);
		fs.renameSync("frame.new", "frame.jpg");
		if (!frames++) began = performance.now();
		if (frames === Number(count)) finish(false);
	}
}

function takeReply() {
	const end = wire.indexOf("\n");
	if (end < 0) return;
	if (!JSON.parse(wire.subarray(0, end)).ok) throw new Error(wire.toString());
	wire = wire.subarray(end + 1);
	answered = true;
	if (!gate) return;
	socket.pause();
	fs.writeFileSync(`${gate}.waiting`, "");
	setInterval(() => fs.existsSync(gate) && socket.resume(), 20);
}

socket.write(`${call}\n`);
socket.on("end", () => finish(true));
socket.on("data", (bytes) => {
	wire = Buffer.concat([wire, bytes]);
	if (!answered) takeReply();
	while (answered && wire.length >= 4 && wire.length >= 4 + wire.readUIntBE(1, 3)) {
		const end = 4 + wire.readUIntBE(1, 3);
		if (wire[0] === 1) stream = Buffer.concat([stream, wire.subarray(4, end)]);
		wire = wire.subarray(end);
	}
	takeFrames();
});
