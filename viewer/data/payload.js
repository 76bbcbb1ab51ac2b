// Reads what src/present/page/payload.cpp wrote.

/**
 * @param {Uint8Array} bytes all lowest bytes, then all next ones, and so on
 * @param {number} length
 * @param {number} width
 */
function readWords(bytes, length, width) {
  const words = new Uint32Array(length);
  for (let byte = 0; byte < width; byte++) {
    const plane = bytes.subarray(byte * length);
    for (let i = 0; i < length; i++) words[i] |= plane[i] << (8 * byte);
  }
  return words;
}

/**
 * @param {Uint8Array} bytes
 * @param {Header["columns"][number]} column
 * @returns {Column}
 */
function readColumn(bytes, { length, width, isReal }) {
  if (width <= 1 && !isReal) return width === 0 ? new Uint8Array(length) : bytes.slice(0, length);
  const low = readWords(bytes, length, Math.min(width, 4));
  if (width <= 4 && !isReal) return low;
  const high = readWords(bytes.subarray(4 * length), length, width - 4);
  const wide = new Float64Array(length);
  const bits = new DataView(new ArrayBuffer(8));
  for (let i = 0; i < length; i++) {
    bits.setUint32(0, high[i]);
    bits.setUint32(4, low[i]);
    wide[i] = isReal ? bits.getFloat64(0) : high[i] * 2 ** 32 + low[i];
  }
  return wide;
}

/** @param {string} base64 */
async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new DecompressionStream("gzip");
  const writer = stream.writable.getWriter();
  const [buffer] = await Promise.all([
    new Response(stream.readable).arrayBuffer(),
    writer.write(packed),
    writer.close(),
  ]);
  return new Uint8Array(buffer);
}

/** @param {string} base64 */
export async function readPayload(base64) {
  const bytes = await unpack(base64);
  let at = bytes.indexOf(0);
  /** @type {Header} */
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at++)));
  /** @type {Record<string, Column>} */
  const columns = {};
  for (const column of header.columns) {
    columns[column.name] = readColumn(bytes.subarray(at), column);
    at += column.length * column.width;
  }
  return { header, columns };
}
