// inside.js ACT HOST PORT [ARGUMENT]: what no ordinary client does. It runs inside a computer.
"use strict";
const net = require("net");
const tls = require("tls");
const { Duplex } = require("stream");
const { setTimeout: pause } = require("timers/promises");

const [act, host, port, argument] = process.argv.slice(2);
const connect = () => net.connect({ host, port, noDelay: true });

const helloFor = (servername) =>
	new Promise((resolve) => tls.connect({ servername, socket: new Duplex({ read() {}, write: resolve }) }));

const acts = {
	// A ClientHello for ARGUMENT in records of 40 bytes and segments of 17. Says what came back.
	async hello() {
		const message = (await helloFor(argument)).subarray(5);
		const bytes = [];
		for (let at = 0; at < message.length; at += 40) {
			const part = message.subarray(at, at + 40);
			bytes.push(22, 3, 1, 0, part.length, ...part);
		}
		const socket = connect().once("data", (answer) => {
			console.log(answer[0] === 22 ? "handshake" : `alert ${answer[6]}`);
			process.exit();
		});
		for (let at = 0, size = 1; at < bytes.length; at += size, size = 17) {
			await new Promise((resolve) => socket.write(Buffer.from(bytes.slice(at, at + size)), resolve));
			await pause(2);
		}
	},
	// Says "open" once a line has come back, and then how the connection ended.
	hold() {
		const socket = connect().once("data", (answer) => console.log(String(answer).trim()));
		socket.on("error", (error) => console.log(error.code)).on("end", () => console.log("ended"));
		socket.write("open\n");
	},
	// Sends more than the buffers take, and reads nothing.
	stall() {
		connect().pause().write(Buffer.alloc(64 << 20));
		setTimeout(process.exit, 60000);
	},
	// Opens ARGUMENT connections and keeps them silent.
	flood() {
		for (let i = 0; i < argument; i++) connect().on("error", () => {});
		setTimeout(process.exit, 60000);
	},
};

acts[act]();
