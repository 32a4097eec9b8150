// SPDX-License-Identifier: BSD-2-Clause
// Runs SQL on a trace in Perfetto's own trace processor, and prints each row with
// "|" between its cells. The processor is the WebAssembly build from Perfetto's
// user interface, so this script plays the part of the web page around it.
//
//	node query.js UI_DIRECTORY TRACE SQL...
'use strict';
const fs = require('fs');
const vm = require('vm');

// From Perfetto's trace_processor.proto.
const APPEND = { method: 1, argument: 101, result: 201 };
const FINISH = { method: 2 };
const QUERY = { method: 3, argument: 103, result: 203 };
const [CELL_NULL, CELL_INTEGER, CELL_DOUBLE, CELL_TEXT] = [1, 2, 3, 4];
const CHUNK_BYTES = 1 << 24;

function varint(number) {
	return number < 128 ? [number] : [number % 128 | 128, ...varint(Math.floor(number / 128))];
}

function delimited(tag, bytes) {
	return Buffer.concat([Buffer.from([...varint(tag << 3 | 2), ...varint(bytes.length)]), bytes]);
}

function takeVarint(cursor) {
	let value = 0n;
	for (let shift = 0n, byte = 128; byte & 128; shift += 7n) {
		byte = cursor.bytes[cursor.at++];
		value |= BigInt(byte & 127) << shift;
	}
	return BigInt.asIntN(64, value);
}

// The contents of a message's length-delimited fields with this tag.
function fields(bytes, tag) {
	const cursor = { bytes, at: 0 }, found = [];
	while (cursor.at < bytes.length) {
		const key = Number(takeVarint(cursor)), length = Number(takeVarint(cursor));
		if (key % 8 != 2)
			continue;
		if (key >> 3 == tag)
			found.push(bytes.subarray(cursor.at, cursor.at + length));
		cursor.at += length;
	}
	return found;
}

function cellsOf(batch) {
	const [types, integers, doubles, texts] = [1, 2, 3, 5].map(tag => Buffer.concat(fields(batch, tag)));
	const cursor = { bytes: integers, at: 0 }, strings = texts.toString().split('\0');
	let doubleAt = 0, stringAt = 0;
	const readers = {
		[CELL_NULL]: () => '',
		[CELL_INTEGER]: () => takeVarint(cursor),
		[CELL_DOUBLE]: () => doubles.readDoubleLE(8 * doubleAt++),
		[CELL_TEXT]: () => strings[stringAt++],
	};
	return Array.from(types, type => readers[type]());
}

// Resolves to a function that makes one request, and returns its results.
async function startProcessor(directory) {
	const replies = [], port = { postMessage: bytes => replies.push(Buffer.from(bytes)) };
	const wasm = fs.readFileSync(`${directory}/trace_processor.wasm`);
	let sequence = 0;

	Object.assign(globalThis, {
		self: globalThis, location: { href: '' }, importScripts() {},
		XMLHttpRequest: class { response = wasm; open() {} send() {} },
	});
	console.warn = line => /^\s*(Loading trace|$)/.test(line) || console.error(line);
	vm.runInThisContext(fs.readFileSync(`${directory}/engine_bundle.js`, 'utf8'));
	await new Promise(setImmediate);
	self.onmessage({ data: port });
	return ({ method, argument, result }, bytes) => {
		const head = Buffer.from([1 << 3, ...varint(sequence++), 2 << 3, method]);
		port.onmessage({ data: delimited(1, bytes ? Buffer.concat([head, delimited(argument, bytes)]) : head) });
		const results = fields(Buffer.concat(replies.splice(0)), 1).flatMap(reply => fields(reply, result));
		for (const error of results.flatMap(each => fields(each, 2)))
			throw error.toString();
		return results;
	};
}

async function main(directory, trace, ...queries) {
	const request = await startProcessor(directory);
	for await (const chunk of fs.createReadStream(trace, { highWaterMark: CHUNK_BYTES }))
		request(APPEND, chunk);
	request(FINISH);
	for (const sql of queries) {
		const results = request(QUERY, delimited(1, Buffer.from(sql)));
		const columns = fields(results[0], 1).length;
		const cells = results.flatMap(result => fields(result, 3)).flatMap(cellsOf);
		for (let i = 0; i < cells.length; i += columns)
			console.log(cells.slice(i, i + columns).join('|'));
	}
}

main(...process.argv.slice(2)).catch(error => {
	console.error(error);
	process.exitCode = 1;
});
