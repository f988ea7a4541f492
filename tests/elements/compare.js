// compare.js roles|text FILE: holds the snapshot on stdin against what Chromium says, in FILE.
'use strict';
const assert = require('assert');
const fs = require('fs');

const LINE = /^ *- (\w+)(?: ("(?:\\.|[^"\\])*"))?(?: \[[^\]]+\])*(?::(?: (.*))?)?$/;
const lines = fs
	.readFileSync(0, 'utf8')
	.trimEnd()
	.split('\n')
	.map((line) => {
		const [, role, name = '""', text = ''] =
			line.match(LINE) ?? assert.fail(`malformed: ${line}`);
		return {
			role,
			name: JSON.parse(name),
			text: text.startsWith('"') ? JSON.parse(text) : text,
		};
	});

const NAMED = `alert banner button checkbox combobox complementary contentinfo heading img link
	listbox main meter navigation option progressbar radio radiogroup region search searchbox slider
	spinbutton switch tab tablist table textbox`.split(/\s+/);
// A snapshot gives these their content, and not a name as well.
const UNNAMED = ['cell', 'columnheader', 'row', 'rowheader', 'term'];
const SYNONYMS = { image: 'img', 'doc-backlink': 'link', 'doc-noteref': 'link' };

function roles(theirs) {
	const listed = (pairs) =>
		pairs.flatMap(([role, name]) => {
			if (NAMED.includes(role)) return `${role} ${name.replace(/\s+/g, ' ').trim()}`;
			return UNNAMED.includes(role) ? role : [];
		});
	let control = '';
	const wanted = listed(
		theirs.flatMap(([role, name]) => {
			if (role === 'link' || role === 'button') control = name;
			// An image that names its link or button has no line of its own.
			if (role === 'image' && name && control.includes(name)) return [];
			return [[SYNONYMS[role] ?? role, name]];
		}),
	);
	assert(wanted.length > 30);
	const got = listed(lines.map(({ role, name }) => [role, name]));
	wanted.forEach((line, i) =>
		assert.equal(got[i], line, `${got[i]}, not ${line}, after ${wanted.slice(0, i).slice(-3)}`),
	);
	assert.equal(got.length, wanted.length);
}

// Each word must be there, in order, though labels may have moved into their fields' names.
function text(theirs) {
	const ours = lines
		.map((line) => line.name + line.text)
		.join('')
		.replace(/\s/g, '');
	const SLACK = 80;
	let at = 0;
	assert(theirs.length > 200);
	for (const word of theirs.match(/\S+/g)) {
		const found = ours
			.slice(Math.max(at - SLACK, 0), at + word.length + 2 * SLACK)
			.includes(word);
		assert(found, `lost "${word}" near "${ours.slice(at, at + SLACK)}"`);
		const ahead = ours.slice(at, at + word.length + 2 * SLACK).indexOf(word);
		if (ahead >= 0) at += ahead + word.length;
	}
}

({ roles, text })[process.argv[2]](JSON.parse(fs.readFileSync(process.argv[3], 'utf8')));
