import { line } from "../lib/format";
import { Code } from "../ui/Code";
import { Script } from "./Script";

/** The script in a call's input, if its tool is one that runs scripts. */
export function scriptOf(tool: string | undefined, input: unknown): string | undefined {
  const code = (input as { code?: unknown } | null | undefined)?.code;
  return /^(execute_(browser|sandbox|tools)|script)$/.test(tool ?? "") && typeof code === "string" ? code : undefined;
}

/** A call's input in one line. */
export const inputLine = (tool: string | undefined, input: unknown) => line(scriptOf(tool, input) ?? JSON.stringify(input));

/** All of a call's input: a script as code, and the rest as JSON. */
export function CallInput({ tool, input, error }: { tool: string; input: unknown; error?: string }) {
  const script = scriptOf(tool, input);
  if (script === undefined) return <Code what="the input" value={input} />;
  const { code: _, ...rest } = input as Record<string, unknown>;
  return (
    <>
      <Script code={script} error={error} />
      {Object.keys(rest).length > 0 && <Code what="the rest of the input" value={rest} />}
    </>
  );
}
