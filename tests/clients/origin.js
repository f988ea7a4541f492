// origin.js DIR [HTTP-PORT HTTPS-PORT]: the servers that egress tests reach, all on loopback.
// Writes their ports to DIR/ports, and a JSON line for all that they see to DIR/seen. Routes that a
// suite adds are in the module that ORIGIN_ROUTES names.
"use strict";
const dgram = require("dgram");
const fs = require("fs");
const http = require("http");
const https = require("https");
const net = require("net");

const [dir, httpPort = 0, httpsPort = 0] = process.argv.slice(2);
const note = (event) => fs.appendFileSync(`${dir}/seen`, JSON.stringify(event) + "\n");

// By the first part of the path.
const routes = {
	// What came, as JSON in chunks.
	echo(request, response) {
		let bytes = 0;
		request.on("data", (part) => (bytes += part.length));
		request.on("end", () => {
			const { method, url, headers } = request;
			response.write(JSON.stringify({ method, url, headers, bytes }));
			response.end("\n");
		});
	},
	// /files/PATH is DIR/files/PATH.
	files(request, response) {
		let path = dir + decodeURIComponent(request.url.split("?")[0]);
		if (path.endsWith("/")) path += "index.html";
		if (path.endsWith(".html")) response.setHeader("content-type", "text/html");
		fs.readFile(path, (error, content) => {
			response.statusCode = error ? 404 : 200;
			response.end(content);
		});
	},
	...(process.env.ORIGIN_ROUTES ? require(process.env.ORIGIN_ROUTES) : {}),
};

function serve(request, response) {
	const { method, url, headers } = request;
	note({ kind: "request", method, url, headers, tls: Boolean(request.socket.encrypted) });
	(routes[url.split(/[/?]/)[1]] || routes.echo)(request, response);
}

// Every name is 127.0.0.1, but slow.* gets no answer and missing.* does not exist.
function resolve(query, asker) {
	const labels = [];
	let at = 12;
	for (; query[at]; at += query[at] + 1) labels.push(query.toString("latin1", at + 1, at + 1 + query[at]));
	note({ kind: "query", name: labels.join(".") });
	if (labels[0] === "slow") return;
	const missing = labels[0] === "missing";
	const found = !missing && query.readUInt16BE(at + 1) === 1;
	const head = [query[0], query[1], 0x85, missing ? 0x83 : 0x80, 0, 1, 0, Number(found), 0, 0, 0, 0];
	const answer = found ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1] : [];
	dns.send(Buffer.from([...head, ...query.subarray(12, at + 5), ...answer]), asker.port, asker.address);
}

// Any protocol: says back what it hears.
function mirror(socket) {
	socket.on("data", (part) => note({ kind: "bytes", size: part.length }));
	socket.on("error", () => {});
	socket.pipe(socket);
}

const tls = { key: fs.readFileSync(`${dir}/key.pem`), cert: fs.readFileSync(`${dir}/cert.pem`) };
const dns = dgram.createSocket("udp4", resolve);
const servers = {
	HTTP_PORT: http.createServer(serve).listen(httpPort, "127.0.0.1"),
	HTTPS_PORT: https.createServer(tls, serve).listen(httpsPort, "127.0.0.1"),
	RAW_PORT: net.createServer({ allowHalfOpen: true }, mirror).listen(0, "127.0.0.1"),
	DNS_PORT: dns.bind(0, "127.0.0.1"),
};
let waiting = Object.keys(servers).length;

for (const server of Object.values(servers)) {
	server.on("connection", () => note({ kind: "connection", port: server.address().port }));
	server.on("upgrade", (request, socket) => {
		socket.write("HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
		mirror(socket);
	});
	server.on("listening", () => {
		if (--waiting) return;
		const lines = Object.entries(servers).map(([name, each]) => `${name}=${each.address().port}\n`);
		fs.writeFileSync(`${dir}/ports.new`, lines.join(""));
		fs.renameSync(`${dir}/ports.new`, `${dir}/ports`);
	});
}
