import { blockFrom, blockRead, call, configGet, free, length } from "./imports";
import { Json } from "./json";

/** Copies text into a new block of the host's memory. */
export function toBlock(text: string): u64 {
  const bytes = String.UTF8.encode(text, false, String.UTF8.ErrorMode.REPLACE);
  return blockFrom(changetype<usize>(bytes), bytes.byteLength);
}

export function fromBlock(block: u64): string {
  const bytes = new ArrayBuffer(i32(length(block)));
  blockRead(block, changetype<usize>(bytes), bytes.byteLength);
  return String.UTF8.decode(bytes);
}

/** The host's answer to an operation. */
export class HostResult {
  output: Json = new Json();
  /** Empty on success, and otherwise invalid, denied, conflict, limit or failed. */
  code: string = "";
  /** The cause of a failure. For a refusal it says what to grant, so pass it on. */
  error: string = "";

  get ok(): bool {
    return this.code.length === 0;
  }
}

/** Asks for any operation of the ABI, such as "emit", "state.get" or "http". It works only during a call. */
export function host(op: string, fields: Json = Json.object()): HostResult {
  const request = Json.object();
  const keys = fields.keys;
  for (let i = 0; i < keys.length; i++) request.set(keys[i], fields.get(keys[i]));
  const block = call(toBlock(request.set("op", op).toString()));
  const reply = Json.parse(fromBlock(block));
  free(block);
  if (reply.isMissing) return { code: "limit", error: "the host's answer is nested over 256 deep" };
  const error = reply.get("error");
  return { output: reply.get("output"), code: error.get("code").asString(), error: error.get("message").asString() };
}

/** Returns a setting or a secret's placeholder, or "". It works only during a call. */
export function config(name: string): string {
  const key = toBlock(name);
  const block = configGet(key);
  const value = fromBlock(block);
  free(key);
  free(block);
  return value;
}
