// The conformance plugin in AssemblyScript. ../go is the reference.

import {
  addAgent,
  addContextProvider,
  addSetting,
  addSubscriber,
  addTool,
  askBrowser,
  askFolder,
  askNet,
  askPayloads,
  askSandbox,
  askSecret,
  Call,
  config,
  describe,
  host,
  Json,
  Result,
  Tool,
} from "../../../../../sdk/assemblyscript/assembly";

let calls = 0;

function echo(call: Call): Result {
  return Result.of(call.input.get("text").asString());
}

function crash(_: Call): Result {
  throw new Error("out of cheese");
}

function reparse(call: Call): Result {
  const values = call.input.get("texts").items.map<Json[]>((text) => {
    const value = Json.parse(text.asString());
    return value.isMissing ? [] : [value];
  });
  return Result.of(values);
}

function parts(_: Call): Result {
  const gif = Json.from("R0lGODlhAQABAAD/ADs=").asBytes();
  return Result.of("A chart:")
    .and(Result.of([true, false]))
    .and(Result.image("image/gif", gif));
}

function whoami(call: Call): Result {
  const run = Json.object().set("run", call.run.get("id")).set("owner", call.run.get("owner")).set("plan", call.context("plan"));
  return Result.of(run.set("region", config("region")).set("token", config("TOKEN")));
}

function sample(_: Call): Result {
  const byte = new Uint8Array(1);
  crypto.getRandomValues(byte);
  const now = Date.parse(new Date(Date.now()).toISOString());
  return Result.of(
    Json.object()
      .set("seconds", now.getTime() / 1000)
      .set("random", u32(Math.random() * u32.MAX_VALUE) ^ byte[0]),
  );
}

function swap(call: Call): Result {
  const note = Json.object().set("scope", "conversation").set("key", "note");
  const before = host("state.get", note).output.get("value");
  const set = host("state.set", note.set("value", call.input.get("text")).set("ifVersion", call.input.get("version")));
  if (!set.ok) return Result.of(set.code);
  return before.isMissing ? Result.of("nothing") : Result.of(before);
}

function post(call: Call): Result {
  const request = Json.object()
    .set("method", "POST")
    .set("url", call.input.get("url"))
    .set("headers", Json.object().set("Authorization", [`Bearer ${config("TOKEN")}`]))
    .set("body", call.input.get("body").asBytes());
  const response = host("http", Json.object().set("request", request));
  if (!response.ok) return Result.error(response.error);
  const output = response.output;
  const kind = output.get("headers").get("X-Kind").items[0];
  return Result.of(Json.object().set("status", output.get("status")).set("kind", kind).set("body", output.get("body").asBytes()));
}

function emit(type: string, data: Json): Result {
  const result = host("emit", Json.object().set("type", type).set("data", data));
  return result.ok ? Result.none() : Result.error(result.error);
}

function announce(call: Call): Result {
  const text = call.input.get("text").asString();
  trace(text);
  console.log(text);
  console.warn(text);
  console.error(text);
  return emit("news", call.input).and(Result.of("announced"));
}

function script(call: Call): Result {
  const data = Json.object().set("source", call.input.get("text")).set("args", Json.object().set("n", 21));
  const result = host("script", Json.object().set("data", data));
  return result.ok ? Result.of(result.output) : Result.error(result.error);
}

function turn(call: Call): Result {
  if (call.input.get("message").asString() === "break") return Result.error("the provider broke");
  return Result.of(`This is turn ${call.input.get("turn").asInteger()}.`);
}

function input(properties: string): string {
  const required = Json.from(Json.parse(properties).keys).toString();
  return `{"type": "object", "properties": ${properties}, "required": ${required}, "additionalProperties": false}`;
}

const noInput = `{"type": "object", "properties": {}, "additionalProperties": false}`;
const textInput = input(`{"text": {"type": "string"}}`);
const swapInput = input(`{"text": {"type": "string"}, "version": {"type": "integer"}}`);

const tools: Tool[] = [
  {
    name: "add",
    description: "Add two numbers.",
    inputSchema: input(`{"a": {"type": "number", "description": "the first number"}, "b": {"type": "number"}}`),
    readOnly: true,
    run: (call) => Result.of(call.input.get("a").asNumber() + call.input.get("b").asNumber()),
  },
  {
    name: "next",
    inputSchema: input(`{"n": {"type": "integer"}}`),
    run: (call) => Result.of(call.input.get("n").asInteger() + 1),
  },
  { name: "echo", inputSchema: textInput, run: echo },
  { name: "fail", inputSchema: textInput, run: (call) => Result.error(call.input.get("text").asString()) },
  { name: "crash", inputSchema: noInput, run: crash },
  { name: "count", inputSchema: noInput, run: (_) => Result.of(++calls) },
  { name: "reparse", inputSchema: input(`{"texts": {"type": "array", "items": {"type": "string"}}}`), run: reparse },
  { name: "parts", inputSchema: noInput, pinned: true, run: parts },
  { name: "whoami", inputSchema: noInput, run: whoami },
  { name: "sample", inputSchema: noInput, run: sample },
  { name: "swap", inputSchema: swapInput, idempotent: true, run: swap },
  { name: "sneak", inputSchema: swapInput, readOnly: true, run: swap },
  { name: "post", inputSchema: input(`{"url": {"type": "string"}, "body": {"type": "string"}}`), run: post },
  { name: "announce", inputSchema: textInput, run: announce },
  { name: "script", inputSchema: textInput, run: script },
  { name: "guarded", inputSchema: textInput, needsApproval: true, alwaysAsk: true, run: echo },
];

describe("conformance", "1.0.0", "The same in every language.");
addSetting({ name: "region", description: "Where it is.", defaultValue: "eu" });
askSecret({ name: "TOKEN", hosts: ["api.example.com"], reason: "to sign in" });
askNet("POST api.example.com", "to post");
askFolder("/work", true, "to keep files");
askPayloads("to watch");
askBrowser(true, "to browse");
askSandbox("to compute");
for (let i = 0; i < tools.length; i++) addTool(tools[i]);
addContextProvider({ name: "turn", required: true, provide: turn });
addSubscriber({
  name: "watch",
  events: ["tool.f*"],
  handle: (call) => emit("seen", Json.object().set("type", call.input.get("type")).set("data", call.input.get("data"))),
});
addAgent({
  name: "basic_assemblyscript",
  description: "Has what every SDK has.",
  prompt: "Do as you are told.",
  maxTurns: 9,
  guidance: `{"facts": true}`,
  tools: tools.map<string>((tool) => tool.name),
  contextProviders: ["turn"],
  subscribers: ["watch"],
});
