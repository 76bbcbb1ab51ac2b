// Reads what src/page/payload.cpp wrote.

/**
 * @param {Uint8Array} bytes all lowest bytes, then all next ones, and so on
 * @param {Header["columns"][number]} column
 * @returns {Column}
 */
function readColumn(bytes, { length, width, isReal }) {
  const size = isReal || width > 4 ? 8 : 4;
  const joined = new Uint8Array(length * size);
  for (let byte = 0; byte < width; byte++) {
    for (let i = 0, from = byte * length; i < length; i++) joined[i * size + byte] = bytes[from++];
  }
  if (isReal) return new Float64Array(joined.buffer);
  const words = new Uint32Array(joined.buffer);
  if (size === 4) return words;
  const wide = new Float64Array(length);
  for (let i = 0; i < length; i++) wide[i] = words[2 * i] + words[2 * i + 1] * 2 ** 32;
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
