import type { StepDiff as Diff, DiffStep } from "../api/types";
import { href } from "../lib/router";
import { Section } from "../ui/Section";

const changes = { same: "same", changed: "changed", left: "only left", right: "only right" };

function Step({ step }: { step?: DiffStep }) {
  if (!step) return null;
  return (
    <a href={href(["runs", step.runId], { row: step.callId })}>
      {"↳ ".repeat(step.depth ?? 0)}
      <span class="muted">{step.kind === "message" ? "message to" : step.kind}</span> {step.name}
      {step.outcome && step.outcome !== "completed" && ` (${step.outcome})`}
    </a>
  );
}

export function StepDiff({ diff }: { diff: Diff }) {
  const aside = diff.partial ? "The runs are too long for all their steps to be compared." : diff.same && "They are the same.";
  return (
    <Section title="Steps" aside={<span class="muted">{aside}</span>}>
      <table class="table compare step-diff">
        <tbody>
          {diff.rows?.map((row) => (
            <tr class={row.change}>
              <th scope="row">{row.differs ? `other ${row.differs.join(", ")}` : changes[row.change]}</th>
              <td>
                <Step step={row.left} />
              </td>
              <td>
                <Step step={row.right} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Section>
  );
}
