const exact = JSON as JSON & { rawJSON?: (text: string) => unknown };

const longNumber = /[:,[]\s*(-?\d[\d.]{15}[\d.eE+-]*)/g;

/** A reviver makes parsing many times slower, and most long numbers, such as costs, are doubles already. */
const losesDigits = (text: string) => [...text.matchAll(longNumber)].some(([, source]) => source !== String(Number(source)));

/** Parses JSON so that a number too long for a double is written out again with all its digits. */
export function parse<T>(text: string): T {
  if (!exact.rawJSON || !losesDigits(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value, context?: { source?: string }) => {
    const source = context?.source ?? "";
    return typeof value === "number" && source.length > 15 && source !== String(value) ? exact.rawJSON?.(source) : value;
  });
}

export const escaped = (text: string) =>
  text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Indented JSON, with invisible and direction-changing characters as escapes, so that what is read is what is there. */
export function pretty(value: unknown): string {
  return (JSON.stringify(value, null, 2) ?? "").replace(/[\p{Cf}\u2028\u2029]/gu, escaped);
}

/** The object or list that a text holds, if it holds one. */
export function structure(text: string): object | undefined {
  try {
    return /^\s*[[{]/.test(text) ? parse<object>(text) : undefined;
  } catch {
    return undefined;
  }
}

export function parseObject(text: string, what: string): Record<string, unknown> {
  const value = structure(text);
  if (!value || Array.isArray(value)) throw new Error(`${what} must be a JSON object, such as {"key": "value"}.`);
  return value as Record<string, unknown>;
}
