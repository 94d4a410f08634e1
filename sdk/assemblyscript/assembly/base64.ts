const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const PADDING: u8 = 0x3d;

export function encode(bytes: Uint8Array): string {
  const out = new Uint8Array(((bytes.length + 2) / 3) * 4).fill(PADDING);
  for (let i = 0; i < bytes.length; i += 3) {
    let bits = 0;
    for (let j = 0; j < 3; j++) bits = (bits << 8) | (i + j < bytes.length ? i32(bytes[i + j]) : 0);
    for (let j = 0; j < 4 && i + j <= bytes.length; j++) out[(i / 3) * 4 + j] = DIGITS.charCodeAt((bits >> (18 - 6 * j)) & 63);
  }
  return String.UTF8.decode(out.buffer);
}

/** Passes over padding, line breaks and whatever else is not a digit. */
export function decode(text: string): Uint8Array {
  const values = new Int8Array(128).fill(-1);
  for (let i = 0; i < DIGITS.length; i++) values[DIGITS.charCodeAt(i)] = i;
  const out = new Uint8Array(text.length);
  let size = 0;
  let bits = 0;
  let count = 0;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code >= values.length || values[code] < 0) continue;
    bits = (bits << 6) | i32(values[code]);
    count += 6;
    if (count >= 8) {
      count -= 8;
      out[size++] = bits >> count;
    }
  }
  return out.slice(0, size);
}
