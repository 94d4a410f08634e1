import type { PluginEffect, PluginFormSummary, PluginGoalSummary, PluginGuidanceSummary } from "../api/types";
import { count, plural } from "../lib/format";
import { Facts } from "../ui/Facts";
import { Fold } from "../ui/Fold";
import { Icon } from "../ui/Icon";

const tones: Record<string, string> = {
  active: "running",
  completed: "completed",
  complete: "completed",
  awaiting: "waiting",
  stale: "failed",
};

/** The counts that are not zero, each with its word. */
const counted = (counts: Record<string, number>) =>
  Object.entries(counts).flatMap(([word, n]) => (n > 0 ? [`${count(n)} ${word}`] : []));

function progress(name: string, status: string, done: number, whole: number, notes: (string | false | undefined)[]) {
  return (
    <li key={name} class={tones[status] ?? "queued"}>
      <b>{name}</b>
      <span class="status">{status}</span>
      <span class="meter" aria-hidden="true">
        <span style={{ width: `${whole ? (100 * done) / whole : 0}%` }} />
      </span>
      <small>{notes.filter(Boolean).join(" · ")}</small>
    </li>
  );
}

function goal({ key, title, status, pending, done, deferred, declined }: PluginGoalSummary) {
  const all = pending + done + deferred + declined;
  return progress(title ?? key, status, all - pending, all, [
    all > 0 && `${done} of ${all} done`,
    ...counted({ deferred, declined }),
  ]);
}

function form({ form, title, status, step, answered, missing, held, problems }: PluginFormSummary) {
  const notes = [
    `${answered} answered`,
    ...counted({ missing, held }),
    problems > 0 && plural(problems, "problem"),
    step && `at ${step}`,
  ];
  return progress(title ?? form, status, answered, answered + missing, notes);
}

function effect({ key, hook, form, target, attempts }: PluginEffect, state: "pending" | "failed") {
  return (
    <li key={key} class={state === "failed" ? "failed" : "waiting"} title={key}>
      <b class="mono">{[form, target].filter(Boolean).join(".") || hook}</b>
      <span class="status">{state}</span>
      <small>{[hook, attempts && plural(attempts, "failed attempt")].filter(Boolean).join(" · ")}</small>
    </li>
  );
}

function part(title: string, items: preact.ComponentChildren[]) {
  return (
    items.length > 0 && (
      <div>
        <h3>{title}</h3>
        <ul>{items}</ul>
      </div>
    )
  );
}

/** How far a guided conversation has come. The summary holds no answer and no fact's text. */
export function GuidanceCard({ summary, open }: { summary: PluginGuidanceSummary; open: boolean }) {
  const { facts, forms, pendingEffects, failedEffects } = summary;
  const goals = summary.goals?.goals.filter((g) => g.status !== "retired") ?? [];
  const brief = [
    goals.length > 0 && `${goals.filter((g) => g.status === "completed").length} of ${plural(goals.length, "goal")}`,
    facts && plural(facts.facts, "fact"),
    pendingEffects.length > 0 && plural(pendingEffects.length, "pending effect"),
    failedEffects.length > 0 && plural(failedEffects.length, "failed effect"),
  ];
  return (
    <section class="guidance" aria-label="Conversation guidance">
      <Fold
        open={open}
        summary={
          <>
            <Icon name="goal" />
            <b>Conversation guidance</b>
            <span class="cut muted">{brief.filter(Boolean).join(" · ")}</span>
          </>
        }
      >
        {part("Goals", summary.goals?.goals.map(goal) ?? [])}
        {facts && (
          <div>
            <h3>Facts</h3>
            <Facts
              layout="strip"
              items={{ Recorded: facts.facts, Verified: facts.verified, Claims: facts.claims, "To review": facts.review }}
            />
          </div>
        )}
        {part("Forms", forms.map(form))}
        {part("Effects", [...failedEffects.map((e) => effect(e, "failed")), ...pendingEffects.map((e) => effect(e, "pending"))])}
        {!summary.goals && !facts && forms.length === 0 && <p class="muted">No form has been started.</p>}
        {summary.scope === "instance" && <p class="muted">All the conversations of its instance share it.</p>}
      </Fold>
    </section>
  );
}
