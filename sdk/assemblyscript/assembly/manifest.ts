// The parts of a plugin. Give each as an object literal, at the top level of the
// entry file, where there are no settings or host operations yet.

import { Call, Result } from "./call";
import { Json, JsonKind } from "./json";

type Handler = (call: Call) => Result;

/** An agent gets the parts that it names, and those that no agent names. */
export class Agent {
  name!: string;
  description: string = "";
  prompt: string = "";
  /** The key of a configured model to prefer. */
  model: string = "";
  maxTurns: i32 = 0;
  tools: string[] = [];
  contextProviders: string[] = [];
  subscribers: string[] = [];
  subagents: string[] = [];
  /** A JSON Schema that its answer must fit. */
  outputSchema: string = "";
  compactionPrompt: string = "";
  /** Goals, facts and forms as the manifest's JSON, with no hooks. */
  guidance: string = "";
}

export class Tool {
  name!: string;
  description: string = "";
  /** A JSON Schema, which the host checks each call against. Empty allows any object. */
  inputSchema: string = "";
  run!: Handler;
  /** No effects. The host refuses its writes. */
  readOnly: bool = false;
  /** A repeat with the same callId does no harm. */
  idempotent: bool = false;
  /** A person must agree to each call. */
  needsApproval: bool = false;
  /** Nobody can approve all later calls at once. */
  alwaysAsk: bool = false;
  /** Its results are kept through compaction. */
  pinned: bool = false;
}

/** Supplies text for one model request. It is read-only. */
export class ContextProvider {
  name!: string;
  description: string = "";
  provide!: Handler;
  /** Its failure fails the run. Otherwise it is skipped. */
  required: bool = false;
}

/** Gets events in order, at least once, outside the run. */
export class Subscriber {
  name!: string;
  description: string = "";
  /** Whole types, or prefixes such as "tool.*". None means all. */
  events: string[] = [];
  handle!: Handler;
}

export class Setting {
  name!: string;
  description: string = "";
  defaultValue: string = "";
  required: bool = false;
}

export class Secret {
  name!: string;
  hosts: string[] = [];
  /** Asks for the value itself, in place of a placeholder. */
  raw: bool = false;
  reason: string = "";
}

export class Route {
  constructor(
    readonly handler: Handler,
    readonly pinned: bool = false,
  ) {}
}

const permissions = Json.object();
export const manifest = Json.object().set("abi", 1).set("permissions", permissions);
/** By "KIND NAME". */
export const routes = new Map<string, Route>();

/** Adds an empty object to a list of the owner's, and returns it. */
function entry(owner: Json, list: string): Json {
  if (owner.get(list).isMissing) owner.set(list, Json.array());
  const added = Json.object();
  owner.get(list).push(added);
  return added;
}

function part(list: string, name: string, description: string): Json {
  return entry(manifest, list).set("name", name).set("description", description);
}

function jsonOf(owner: string, what: string, text: string): Json {
  const parsed = Json.parse(text);
  if (text.length > 0 && parsed.kind !== JsonKind.Object) throw new Error(`the ${what} of "${owner}" is not a JSON object`);
  return parsed;
}

/** Describes the plugin to people. Grants and state do not depend on it. */
export function describe(name: string, version: string, description: string): void {
  manifest.set("name", name).set("version", version).set("description", description);
}

export function addAgent(agent: Agent): void {
  part("agents", agent.name, agent.description)
    .set("prompt", agent.prompt)
    .set("model", agent.model)
    .set("maxTurns", agent.maxTurns)
    .set("tools", agent.tools)
    .set("contextProviders", agent.contextProviders)
    .set("subscribers", agent.subscribers)
    .set("subagents", agent.subagents)
    .set("outputSchema", jsonOf(agent.name, "schema", agent.outputSchema))
    .set("compactionPrompt", agent.compactionPrompt)
    .set("guidance", jsonOf(agent.name, "guidance", agent.guidance));
}

export function addTool(tool: Tool): void {
  routes.set(`tool ${tool.name}`, new Route(tool.run, tool.pinned));
  part("tools", tool.name, tool.description)
    .set("inputSchema", jsonOf(tool.name, "schema", tool.inputSchema))
    .set("readOnly", tool.readOnly)
    .set("idempotent", tool.idempotent)
    .set("needsApproval", tool.needsApproval)
    .set("alwaysAsk", tool.alwaysAsk);
}

export function addContextProvider(provider: ContextProvider): void {
  routes.set(`context ${provider.name}`, new Route(provider.provide));
  part("contextProviders", provider.name, provider.description).set("required", provider.required);
}

export function addSubscriber(subscriber: Subscriber): void {
  routes.set(`event ${subscriber.name}`, new Route(subscriber.handle));
  part("subscribers", subscriber.name, subscriber.description).set("events", subscriber.events);
}

export function addSetting(setting: Setting): void {
  part("settings", setting.name, setting.description).set("default", setting.defaultValue).set("required", setting.required);
}

/** Asks for requests that match "[METHOD,... ]HOST[:PORT][/PATH]". The user reads the reason, and decides. */
export function askNet(rule: string, reason: string): void {
  entry(permissions, "net").set("rule", rule).set("reason", reason);
}

/** Asks for a folder of the user's choice, which WASI's functions then find at the path. */
export function askFolder(path: string, write: bool, reason: string): void {
  entry(permissions, "files").set("path", path).set("write", write).set("reason", reason);
}

export function askSecret(secret: Secret): void {
  entry(permissions, "secrets")
    .set("name", secret.name)
    .set("hosts", secret.hosts)
    .set("raw", secret.raw)
    .set("reason", secret.reason);
}

/** Asks that subscribers see the messages, inputs and outputs of other plugins. */
export function askPayloads(reason: string): void {
  permissions.set("payloads", Json.object().set("reason", reason));
}

/** Asks for a browser, for the operation "script". With evaluate, a script may run code inside pages. */
export function askBrowser(evaluate: bool, reason: string): void {
  permissions.set("browser", Json.object().set("evaluate", evaluate).set("reason", reason));
}

/** Asks for a sandbox, for the operation "script". */
export function askSandbox(reason: string): void {
  permissions.set("sandbox", Json.object().set("reason", reason));
}
