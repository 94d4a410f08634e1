// JSON's grammar, in both directions.

import { Json, JsonKind } from "./json";

const MAX_DEPTH = 256;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const SPACE = 0x20;
const ESCAPES = '"\\/bfnrt';
const ESCAPED = '"\\/\b\f\n\r\t';

export function quote(text: string): string {
  const parts = ['"'];
  let plain = 0;
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code >= SPACE && code !== QUOTE && code !== BACKSLASH) continue;
    const known = ESCAPED.indexOf(text.charAt(i));
    parts.push(text.slice(plain, i));
    parts.push(known < 0 ? `\\u${code.toString(16).padStart(4, "0")}` : `\\${ESCAPES.charAt(known)}`);
    plain = i + 1;
  }
  parts.push(text.slice(plain));
  parts.push('"');
  return parts.join("");
}

export function parse(text: string): Json {
  const parser = new Parser(text);
  const value = parser.value(0);
  return parser.at === text.length ? value : new Json();
}

/** Each method that reads returns the missing value if the text is malformed. */
class Parser {
  at: i32 = 0;

  constructor(private readonly text: string) {}

  /** Reads a value, and the space around it. */
  value(depth: i32): Json {
    this.space();
    let value: Json;
    if (this.take('"')) value = this.string();
    else if (this.take("[")) value = this.array(depth + 1);
    else if (this.take("{")) value = this.object(depth + 1);
    else if (this.word("true")) value = Json.from(true);
    else if (this.word("false")) value = Json.from(false);
    else if (this.word("null")) value = new Json(JsonKind.Null);
    else value = this.number();
    this.space();
    return value;
  }

  private array(depth: i32): Json {
    if (depth > MAX_DEPTH) return new Json();
    const array = Json.array();
    this.space();
    if (this.take("]")) return array;
    do {
      const item = this.value(depth);
      if (item.isMissing) return item;
      array.push(item);
    } while (this.take(","));
    return this.take("]") ? array : new Json();
  }

  private object(depth: i32): Json {
    if (depth > MAX_DEPTH) return new Json();
    const object = Json.object();
    this.space();
    if (this.take("}")) return object;
    do {
      const key = this.value(depth);
      if (key.kind !== JsonKind.String || !this.take(":")) return new Json();
      const value = this.value(depth);
      if (value.isMissing) return value;
      object.set(key.asString(), value);
    } while (this.take(","));
    return this.take("}") ? object : new Json();
  }

  private string(): Json {
    const parts: string[] = [];
    let plain = this.at;
    // Past the end, the code is -1.
    for (let code = this.text.charCodeAt(this.at); code >= SPACE; code = this.text.charCodeAt(this.at)) {
      this.at++;
      if (code !== QUOTE && code !== BACKSLASH) continue;
      parts.push(this.text.slice(plain, this.at - 1));
      if (code === QUOTE) return Json.from(parts.join(""));
      if (this.take(ESCAPES)) {
        parts.push(ESCAPED.charAt(ESCAPES.indexOf(this.text.charAt(this.at - 1))));
      } else {
        if (!this.take("u")) break;
        for (let i = 0; i < 4; i++) if (!this.take("0123456789abcdefABCDEF")) return new Json();
        parts.push(String.fromCharCode(i32.parse(`0x${this.text.slice(this.at - 4, this.at)}`)));
      }
      plain = this.at;
    }
    return new Json();
  }

  private number(): Json {
    const start = this.at;
    this.take("-");
    let valid = this.take("0") || this.digits();
    if (valid && this.take(".")) valid = this.digits();
    if (valid && this.take("eE")) {
      this.take("+-");
      valid = this.digits();
    }
    return valid ? new Json(JsonKind.Number, this.text.slice(start, this.at)) : new Json();
  }

  private digits(): bool {
    const start = this.at;
    while (this.take("0123456789")) {}
    return this.at > start;
  }

  private space(): void {
    while (this.take(" \t\r\n")) {}
  }

  private word(word: string): bool {
    if (!this.text.startsWith(word, this.at)) return false;
    this.at += word.length;
    return true;
  }

  /** Passes the next character if it is one of these. */
  private take(characters: string): bool {
    const code = this.text.charCodeAt(this.at);
    for (let i = 0; i < characters.length; i++) {
      if (characters.charCodeAt(i) === code) {
        this.at++;
        return true;
      }
    }
    return false;
  }
}
