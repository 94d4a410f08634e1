// The module's two exports. asconfig.json adds this file to a project's entries.

import "./globals";
import { Call } from "./call";
import { fromBlock, toBlock } from "./host";
import { inputOffset, length, outputSet } from "./imports";
import { Json } from "./json";
import { manifest, routes } from "./manifest";

export function foundry_manifest(): i32 {
  return finish(manifest);
}

export function foundry_call(): i32 {
  const request = Json.parse(fromBlock(inputOffset()));
  if (request.isMissing) return fail("the call is malformed, or nested over 256 deep");
  const kind = request.get("kind").asString();
  const name = request.get("name").asString();
  if (!routes.has(`${kind} ${name}`)) return fail(`the plugin has nothing of kind "${kind}" named "${name}"`);

  const route = routes.get(`${kind} ${name}`);
  const result = route.handler(new Call(request.get("input"), request.get("run")));
  const failure = result.failure;
  if (failure !== null) return fail(failure);
  if (kind === "event") return finish(Json.object());
  return finish(Json.object().set("output", Json.object().set("content", result.content).set("pin", route.pinned)));
}

function fail(message: string): i32 {
  return finish(Json.object().set("error", Json.object().set("message", message)));
}

function finish(output: Json): i32 {
  const block = toBlock(output.toString());
  outputSet(block, length(block));
  return 0;
}
