import { decode, encode } from "./base64";
import { parse, quote } from "./syntax";

export enum JsonKind {
  Missing,
  Null,
  Bool,
  Number,
  String,
  Array,
  Object,
}

/**
 * A JSON value. Reading never fails: what is absent is the missing value, and a
 * value of another kind reads as "", 0, false or empty.
 */
export class Json {
  private list: Json[] | null = null;
  private fields: Map<string, Json> | null = null;

  /** With no arguments it makes the missing value. A number keeps its text, so nothing is rounded in passing. */
  constructor(
    readonly kind: JsonKind = JsonKind.Missing,
    private readonly text: string = "null",
  ) {
    if (kind === JsonKind.Array) this.list = [];
    if (kind === JsonKind.Object) this.fields = new Map();
  }

  /** Returns the missing value if the text is not JSON, or is nested over 256 deep. */
  static parse(text: string): Json {
    return parse(text);
  }

  static object(): Json {
    return new Json(JsonKind.Object);
  }

  static array(): Json {
    return new Json(JsonKind.Array);
  }

  /** Takes a bool, a number, a string, a Uint8Array (as base64), a Json, or an array of these. */
  static from<T>(value: T): Json {
    if (isBoolean<T>()) {
      return new Json(JsonKind.Bool, value ? "true" : "false");
    } else if (isInteger<T>()) {
      return new Json(JsonKind.Number, value.toString());
    } else if (isFloat<T>()) {
      if (!isFinite(value)) return new Json(JsonKind.Null);
      const text = value.toString();
      return new Json(JsonKind.Number, text.endsWith(".0") ? text.slice(0, -2) : text);
    } else if (changetype<usize>(value) === 0) {
      return new Json(JsonKind.Null);
    } else if (isString<T>()) {
      return new Json(JsonKind.String, changetype<string>(value));
    } else if (isArray<T>()) {
      const array = Json.array();
      for (let i = 0; i < value.length; i++) array.push(value[i]);
      return array;
    } else if (idof<T>() === idof<Uint8Array>()) {
      return new Json(JsonKind.String, encode(changetype<Uint8Array>(value)));
    } else if (idof<T>() === idof<Json>()) {
      return changetype<Json>(value);
    } else {
      ERROR("Json takes a bool, a number, a string, a Uint8Array, a Json, or an array of these");
      return unreachable();
    }
  }

  get isMissing(): bool {
    return this.kind === JsonKind.Missing;
  }

  /** An array's items. */
  get items(): Json[] {
    const list = this.list;
    return list ? list : [];
  }

  /** An object's keys, in order. */
  get keys(): string[] {
    const fields = this.fields;
    return fields ? fields.keys() : [];
  }

  get(key: string): Json {
    const fields = this.fields;
    return fields !== null && fields.has(key) ? fields.get(key) : new Json();
  }

  /** Sets a field of an object, or for the missing value removes it, and returns the object. */
  set<T>(key: string, value: T): Json {
    const fields = assert(this.fields, "only a JSON object has fields");
    const json = Json.from(value);
    if (json.isMissing) fields.delete(key);
    else fields.set(key, json);
    return this;
  }

  /** Adds an item to an array, and returns the array. */
  push<T>(value: T): Json {
    assert(this.list, "only a JSON array has items").push(Json.from(value));
    return this;
  }

  asString(): string {
    return this.kind === JsonKind.String ? this.text : "";
  }

  /** Decodes a string of base64. */
  asBytes(): Uint8Array {
    return decode(this.asString());
  }

  asNumber(): f64 {
    return this.kind === JsonKind.Number ? f64.parse(this.text) : 0;
  }

  /** Exact over all of i64. It drops a fraction, and stops at the type's limits. */
  asInteger(): i64 {
    const number = this.asNumber();
    if (abs(number) < 1 || abs(number) > f64(i64.MAX_VALUE) || this.text.toLowerCase().includes("e")) return i64(number);
    const exact = i64.parse(this.text);
    // Just past a limit, the digits wrap round to the other sign.
    return exact < 0 === number < 0 ? exact : i64(number);
  }

  asBool(): bool {
    return this.kind === JsonKind.Bool && this.text === "true";
  }

  /** Returns the value as JSON text. The missing value gives null. */
  toString(): string {
    if (this.kind === JsonKind.String) return quote(this.text);
    if (this.kind === JsonKind.Array) return `[${this.items.map<string>((item) => item.toString()).join(",")}]`;
    if (this.kind !== JsonKind.Object) return this.text;
    const pairs = this.keys;
    for (let i = 0; i < pairs.length; i++) pairs[i] = `${quote(pairs[i])}:${this.get(pairs[i]).toString()}`;
    return `{${pairs.join(",")}}`;
  }
}
