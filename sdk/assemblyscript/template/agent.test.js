// Calls the tools in the real sandbox, with no model. Set FOUNDRY if foundry is not on PATH.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";

function call(tool, input) {
  const args = ["call", ".", tool, JSON.stringify(input)];
  return execFileSync(process.env.FOUNDRY ?? "foundry", args, { encoding: "utf8", stdio: "pipe" }).trim();
}

test("add gives the sum", () => {
  assert.equal(call("add", { a: 2, b: 3 }), "5");
  assert.equal(call("add", { a: 0.5, b: -2 }), "-1.5");
});

test("add needs both numbers", () => {
  assert.throws(() => call("add", { a: 2 }), /required/);
});
