#define FOUNDRY_IMPLEMENTATION
#include "foundry.h"

static void add(foundry_call *call) {
  double a = foundry_as_number(foundry_get(call->input, "a"));
  double b = foundry_as_number(foundry_get(call->input, "b"));
  foundry_reply(call, foundry_number(a + b));
}

void foundry_init(void) {
  foundry_describe("__NAME__", "0.1.0", "Adds numbers.");
  foundry_add_agent((foundry_agent){
      .name = "__NAME__",
      .prompt = "Help with sums. Add with the tool, never in your head.",
      .tools = FOUNDRY_NAMES("add"),
  });
  foundry_add_tool((foundry_tool){
      .name = "add",
      .description = "Add two numbers.",
      .input_schema = FOUNDRY_SCHEMA({
        "type": "object",
        "properties": {
          "a": {"type": "number", "description": "the first number"},
          "b": {"type": "number", "description": "the second number"}
        },
        "required": ["a", "b"],
        "additionalProperties": false
      }),
      .read_only = true,
      .run = add,
  });
}
