import { addAgent, addTool, Call, describe, Result } from "../sdk/assembly";

function add(call: Call): Result {
  return Result.of(call.input.get("a").asNumber() + call.input.get("b").asNumber());
}

describe("__NAME__", "0.1.0", "Adds numbers.");

addAgent({
  name: "__NAME__",
  prompt: "Help with sums. Add with the tool, never in your head.",
  tools: ["add"],
});

addTool({
  name: "add",
  description: "Add two numbers.",
  inputSchema: `{
    "type": "object",
    "properties": {
      "a": {"type": "number", "description": "the first number"},
      "b": {"type": "number", "description": "the second number"}
    },
    "required": ["a", "b"],
    "additionalProperties": false
  }`,
  readOnly: true,
  run: add,
});
