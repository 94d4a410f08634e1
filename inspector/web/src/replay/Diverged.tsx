import type { Divergence } from "../api/types";
import { Problem } from "../ui/Problem";

const differences: Record<Divergence["in"], string> = {
  prompt: "the prompt differs",
  tools: "the tools differ",
  messages: "the messages differ",
  context: "the context differs",
  input: "the input differs",
  request: "a request to the host differs",
  result: "the result differs",
  outcome: "the outcome differs",
  step: "the run does something else",
};

export function Diverged({ at }: { at: Divergence }) {
  // The first two lines name the sides, as the legend does, and the third opens the first hunk.
  const lines = at.diff.trimEnd().split("\n").slice(3);
  return (
    <>
      <Problem error={`At step ${at.step}, ${at.title}, ${differences[at.in]}.`} />
      <figure class="divergence">
        <pre>
          {lines.map((line) => {
            const Line = line.startsWith("-") ? "del" : line.startsWith("+") ? "ins" : "span";
            return <Line>{line === "@@" ? " …" : line}</Line>;
          })}
        </pre>
        <figcaption>
          <del>-recorded</del> <ins>+replayed</ins>
        </figcaption>
      </figure>
    </>
  );
}
