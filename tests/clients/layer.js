// Prints a tar that no tool would write. Each argument is an entry: "TYPE PATH [KEY=VALUE...]".
// The types are f, d, l (link=), h (link=), p and c. Other keys: mode, uid, gid, mtime, text, size
// (claimed, not written), and x.NAME for an extended attribute.
'use strict';

const types = { f: '0', h: '1', l: '2', c: '3', d: '5', p: '6', x: 'x' };
const padded = (bytes) => Buffer.concat([bytes, Buffer.alloc(-bytes.length & 511)]);

function header(type, size, keys) {
	const block = Buffer.alloc(512);
	const octal = (at, width, n) => block.write(Number(n).toString(8).padStart(width - 1, '0'), at);
	block.write('entry');
	octal(100, 8, parseInt(keys.mode ?? (type === 'd' ? '755' : '644'), 8));
	octal(108, 8, keys.uid ?? 0);
	octal(116, 8, keys.gid ?? 0);
	octal(124, 12, size);
	octal(136, 12, keys.mtime ?? 0);
	block.write(`        ${types[type]}${keys.link ? 'link' : ''}`, 148);
	block.write('ustar\x0000', 257);
	octal(148, 7, block.reduce((sum, byte) => sum + byte));
	return block;
}

function record([key, value]) {
	const rest = Buffer.byteLength(` ${key}=${value}\n`);
	return `${rest + String(rest + String(rest).length).length} ${key}=${value}\n`;
}

const blocks = process.argv.slice(2).flatMap((entry) => {
	const [type, path, ...words] = entry.split(' ');
	const keys = Object.fromEntries(words.map((word) => word.split('=')));
	const body = Buffer.from(keys.text ?? '');
	const records = Buffer.from([
		['path', path], ['linkpath', keys.link], ['size', keys.size],
		...Object.keys(keys).filter((key) => key.startsWith('x.'))
			.map((key) => [`SCHILY.xattr.${key.slice(2)}`, keys[key]]),
	].filter(([, value]) => value).map(record).join(''));
	return [header('x', records.length, {}), padded(records), header(type, body.length, keys),
		padded(body)];
});
process.stdout.write(Buffer.concat([...blocks, Buffer.alloc(1024)]));
