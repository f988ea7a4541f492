// front.js DIR PORT: what stands around the registry at that loopback port. It writes its own ports
// to DIR/ports, and each request to DIR/requests.
//
// FRONT, ELSEWHERE and TLS pass requests on. FRONT and TLS misbehave as DIR/fault says, in JSON:
// {kind, match: part of the path, times}. FRONT's /token is a token service for alice:secret.
// PROXY leads every CONNECT to TLS, whatever it names.
'use strict';
const crypto = require('crypto');
const fs = require('fs');
const http = require('http');
const https = require('https');
const net = require('net');

const [dir, registry] = process.argv.slice(2);
const key = fs.readFileSync(`${dir}/key.pem`), cert = fs.readFileSync(`${dir}/cert.pem`);
const ports = {};
const log = (entry) => fs.appendFileSync(`${dir}/requests`, `${JSON.stringify(entry)}\n`);

function token(scope) {
	const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
	const [type, name, actions] = scope.split(':'), now = Math.floor(Date.now() / 1000);
	const x5c = [new crypto.X509Certificate(cert).raw.toString('base64')];
	const text = `${part({ alg: 'ES256', typ: 'JWT', x5c })}.${part({
		iss: 'tests', aud: 'registry', sub: 'alice', nbf: now - 60, exp: now + 600,
		access: [{ type, name, actions: actions.split(',') }],
	})}`;
	const signature = crypto.sign('sha256', Buffer.from(text), { key, dsaEncoding: 'ieee-p1363' });
	return `${text}.${signature.toString('base64url')}`;
}

async function serveToken(request, response) {
	let form = '';
	for await (const piece of request) form += piece;
	const fields = new URLSearchParams(form || request.url.split('?')[1]);
	const given = request.headers.authorization, scope = fields.get('scope');
	const known = given === `Basic ${Buffer.from('alice:secret').toString('base64')}` ||
		(fields.get('grant_type') === 'refresh_token' && fields.get('refresh_token') === 're&fresh');
	if (fields.get('service') !== 'registry' || (!known && (given || form)))
		return response.writeHead(401).end();
	const granted = known || scope.startsWith('repository:public/') ? scope : 'repository:none:pull';
	response.end(JSON.stringify({ [form ? 'access_token' : 'token']: token(granted) }));
}

function takeFault(request) {
	if (!fs.existsSync(`${dir}/fault`)) return {};
	const fault = JSON.parse(fs.readFileSync(`${dir}/fault`));
	if (!request.url.includes(fault.match) || fault.times === 0) return {};
	if (fault.times)
		fs.writeFileSync(`${dir}/fault`, JSON.stringify({ ...fault, times: fault.times - 1 }));
	return fault;
}

const answers = {
	status: (fault, response) => response.writeHead(fault.status, fault.headers).end(fault.body),
	redirect: (fault, response, request) =>
		response.writeHead(307, { location: fault.to + request.url }).end(),
};

const half = (body) => body.subarray(0, body.length >> 1);
const bodies = {
	cut: (body, response) => response.write(half(body), () => response.destroy()),
	flip: (body, response) => response.end(body.fill(body.at(-20) ^ 1, body.length - 20, body.length - 19)),
	long: (body, response) => response.end(Buffer.concat([body, Buffer.alloc(4096)])),
	short: (body, response) => response.end(half(body)),
	// Until DIR/fault is removed.
	stall(body, response) {
		response.write(half(body));
		const timer = setInterval(() => {
			if (fs.existsSync(`${dir}/fault`)) return;
			clearInterval(timer);
			response.end(body.subarray(body.length >> 1));
		}, 20);
	},
};

const handler = (name) => (request, response) => {
	const { authorization, range, host } = request.headers;
	log({ server: name, host, path: request.url, authorization, range });
	if (request.url.startsWith('/token')) return serveToken(request, response);
	const fault = name === 'ELSEWHERE' ? {} : takeFault(request);
	if (answers[fault.kind]) return answers[fault.kind](fault, response, request);
	if (fs.existsSync(`${dir}/no-ranges`)) delete request.headers.range;
	http.get({ host: '127.0.0.1', port: registry, path: request.url, headers: request.headers },
		async (answer) => {
			const pieces = [];
			for await (const piece of answer) pieces.push(piece);
			delete answer.headers['content-length'];
			response.writeHead(answer.statusCode, answer.headers);
			(bodies[fault.kind] ?? ((body) => response.end(body)))(Buffer.concat(pieces), response);
		});
};

function tunnel(request, client) {
	log({ server: 'PROXY', host: request.url, authorization: request.headers['proxy-authorization'] });
	const far = net.connect(ports.TLS, '127.0.0.1', () => {
		client.write('HTTP/1.1 200 OK\r\n\r\n');
		client.pipe(far).pipe(client);
	});
	for (const socket of [client, far]) socket.on('error', () => {});
}

const servers = {
	FRONT: http.createServer(handler('FRONT')),
	ELSEWHERE: http.createServer(handler('ELSEWHERE')),
	TLS: https.createServer({ key, cert }, handler('TLS')),
	PROXY: http.createServer().on('connect', tunnel),
};
for (const [name, server] of Object.entries(servers))
	server.listen(0, '127.0.0.1', () => {
		ports[name] = server.address().port;
		if (Object.keys(ports).length < Object.keys(servers).length) return;
		fs.writeFileSync(`${dir}/ports.new`,
			Object.entries(ports).map(([each, port]) => `${each}=127.0.0.1:${port}\n`).join(''));
		fs.renameSync(`${dir}/ports.new`, `${dir}/ports`);
	});
