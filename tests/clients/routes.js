// More routes for origin.js: those of the suites that work from inside computers.
"use strict";
const fs = require("fs");
const net = require("net");
const zlib = require("zlib");

let held = () => {};

module.exports = {
	// The header X-Key comes back in the status line, a header and a body of known length.
	reflect(request, response) {
		const key = request.headers["x-key"];
		response.writeHead(200, `OK ${key}`, { "x-echo": key, "content-length": key.length + 2 });
		response.end(`<${key}>`);
	},
	// The same, a character a chunk.
	drip(request, response) {
		const left = [...`<${request.headers["x-key"]}>`];
		const next = () => (left.length ? response.write(left.shift(), () => setTimeout(next, 2)) : response.end());
		next();
	},
	// One event now, and the last when /release is asked for.
	events(request, response) {
		response.writeHead(200, { "content-type": "text/event-stream" });
		response.write(`data: ${request.headers["x-key"]}\n\n`);
		held = () => response.end("data: last\n\n");
	},
	release(request, response) {
		held();
		response.end();
	},
	gzip(request, response) {
		response.setHeader("content-encoding", "gzip");
		response.end(zlib.gzipSync(request.headers["x-key"]));
	},
	// /private/PATH is /files/PATH for those who give any password.
	private(request, response) {
		const asked = { "www-authenticate": 'Basic realm="origin"' };
		if (!request.headers.authorization) return response.writeHead(401, asked).end();
		const path = process.argv[2] + request.url.split("?")[0].replace("private", "files");
		fs.readFile(path, (error, content) => response.writeHead(error ? 404 : 200).end(content));
	},
	// Gives the port of a server that speaks first, and at the client's end says how much it heard.
	greeter(request, response) {
		const server = net.createServer({ allowHalfOpen: true }, (socket) => {
			socket.write("220 ready\n");
			socket.on("error", () => {}).on("end", () => socket.end(`heard ${socket.bytesRead}\n`));
			socket.resume();
		});
		server.listen(0, "127.0.0.1", () => response.end(String(server.address().port)));
	},
};
