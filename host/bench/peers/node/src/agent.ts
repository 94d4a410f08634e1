// What the peers share: the agent's parts, and the talk with the benchmarks.
import { createInterface } from "node:readline";
import { z } from "zod";

export const baseURL = process.env.BENCH_MODEL ?? "";
export const prompt = "Use your tool for every sum.";
export const description = "Add two numbers.";
export const schema = z.object({ a: z.number().describe("the first number"), b: z.number().describe("the second number") });

export const add = ({ a, b }: z.infer<typeof schema>) => `sum=${a + b};`;

/** Runs each line of standard input as it comes, and prints its outcome, until the input ends. */
export function serve(run: (message: string) => Promise<string>) {
  createInterface({ input: process.stdin })
    .on("line", async (message) => {
      const outcome = await run(message).then(
        (answer) => ({ message, answer }),
        (error: unknown) => ({ message, error: String(error) }),
      );
      process.stdout.write(`${JSON.stringify(outcome)}\n`);
    })
    .on("close", () => process.exit());
}
