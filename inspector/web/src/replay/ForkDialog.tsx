import { useState } from "preact/hooks";
import { send } from "../api/client";
import type { ForkRequest, Inspection, Run, StepList } from "../api/types";
import { useAction } from "../api/useAction";
import { useQuery } from "../api/useQuery";
import { href, navigate } from "../lib/router";
import { Dialog } from "../ui/Dialog";
import { Problem } from "../ui/Problem";
import { type Build, BuildChoice } from "./BuildChoice";

/** A row of the waterfall: a call, or a model's turn. */
export type Spot = { runId: string; callId?: string; turn?: number };

/** How many steps are offered on each side of the row's. */
const reach = 200;

export function ForkDialog({ run, spot, onClose }: { run: Run; spot: Spot; onClose: () => void }) {
  const listed = useQuery<StepList>(href(["api", "runs", run.id, "steps"]), { fixed: true });
  const models = useQuery<Inspection>(href(["api", "inspect"]), { fixed: true }).data?.models ?? [];
  const [form, setForm] = useState({ step: 0, message: "", model: "", build: "current" as Build });
  const { act, busy, error } = useAction();
  const change = (fields: Partial<typeof form>) => setForm((old) => ({ ...old, ...fields }));
  const steps = listed.data?.steps ?? [];
  // A call that ran no plugin has no step, and the choice is then left open.
  const own = steps.find((s) => s.runId === spot.runId && (spot.callId ? s.callId === spot.callId : s.turn === spot.turn))?.step;
  const step = form.step || own;

  async function fork() {
    const body: ForkRequest = { step: step ?? 0, message: form.message.trim(), model: form.model, build: form.build };
    const { id } = await send<Run>(href(["api", "runs", run.id, "fork"]), body);
    onClose();
    navigate(href(["runs", id]));
  }

  return (
    <Dialog title="Fork from here" onClose={onClose}>
      <form
        class="form"
        onSubmit={(e) => {
          e.preventDefault();
          void act(fork);
        }}
        onKeyDown={(e) => e.key === "Enter" && (e.ctrlKey || e.metaKey) && e.currentTarget.requestSubmit()}
      >
        <label>
          The first step to do again
          <select name="step" required value={step ?? ""} onChange={(e) => change({ step: Number(e.currentTarget.value) })}>
            {!step && <option value="">{listed.data ? "Choose one" : "Loading…"}</option>}
            {steps
              .filter((s) => s.depth === 0 || s.step === own)
              .filter((s) => !own || Math.abs(s.step - own) <= reach)
              .map((s) => (
                <option key={s.step} value={s.step}>
                  {s.step}: {s.title}
                  {s.turn ? ` (turn ${s.turn})` : ""}
                </option>
              ))}
          </select>
          <small>A step inside a tool call or a subagent means the start of that call.</small>
        </label>
        <div class="pair">
          <label>
            Model
            <select value={form.model} onChange={(e) => change({ model: e.currentTarget.value })}>
              <option value="">The agent's</option>
              {models.map((m) => m.key && <option key={m.key}>{m.key}</option>)}
            </select>
          </label>
          <BuildChoice value={form.build} onChange={(build) => change({ build })} />
        </div>
        <label>
          Message
          <textarea
            data-focus
            rows={3}
            placeholder="Optional. Before the first reply, it takes the place of the run's"
            value={form.message}
            onInput={(e) => change({ message: e.currentTarget.value })}
          />
        </label>
        <Problem error={error ?? listed.error} />
        <footer>
          <small class="muted">It goes on live in a new conversation, so its tools have real effects.</small>
          <button type="submit" class="button primary" disabled={busy || !step}>
            Fork
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
