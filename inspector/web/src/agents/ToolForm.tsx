import { useState } from "preact/hooks";
import { send } from "../api/client";
import type { NewCall, Run, Tool } from "../api/types";
import { useAction } from "../api/useAction";
import { parseObject, pretty } from "../lib/json";
import { href } from "../lib/router";
import { Problem } from "../ui/Problem";
import { CallResult } from "./CallResult";
import { argumentsOf, type Field, fieldsOf } from "./schema";

/** Calls a tool with no model. */
export function ToolForm({ tool }: { tool: Tool }) {
  const fields = fieldsOf(tool.inputSchema);
  const [typed, setTyped] = useState(new Map<string, string>());
  const [json, setJSON] = useState<string>();
  const [runId, setRunId] = useState<string>();
  const { act, busy, error } = useAction();

  async function call() {
    const input = json === undefined ? argumentsOf(fields, typed) : parseObject(json, "The arguments");
    const body: NewCall = { plugin: tool.plugin, tool: tool.name, input };
    setRunId((await send<Run>(href(["api", "calls"]), body)).id);
  }

  function field({ name, type, required, description, choices, placeholder }: Field) {
    const control = {
      name,
      value: typed.get(name) ?? "",
      required: required && (type !== "string" || Boolean(choices)),
      onInput: (e: Event) => setTyped(new Map(typed).set(name, (e.target as HTMLInputElement).value)),
    };
    return (
      // biome-ignore lint/a11y/noLabelWithoutControl: each branch is a control
      <label key={name}>
        <span>
          <span class="mono">{name}</span> <small>{required ? `${type}, required` : type}</small>
        </span>
        {choices ? (
          <select {...control}>
            <option value="">Not given</option>
            {choices.map((choice) => (
              <option value={JSON.stringify(choice)}>{typeof choice === "string" ? choice : JSON.stringify(choice)}</option>
            ))}
          </select>
        ) : type === "number" || type === "integer" ? (
          <input {...control} inputMode="decimal" placeholder={placeholder} />
        ) : (
          <textarea {...control} rows={1} class={type === "string" ? "" : "mono"} placeholder={placeholder} />
        )}
        {description && <small>{description}</small>}
      </label>
    );
  }

  return (
    <div class="stack">
      <form
        class="form flush"
        aria-label={`Call ${tool.name}`}
        onSubmit={(e) => {
          e.preventDefault();
          void act(call);
        }}
      >
        {json === undefined ? (
          fields.map(field)
        ) : (
          <textarea aria-label="Arguments" class="mono" rows={4} value={json} onInput={(e) => setJSON(e.currentTarget.value)} />
        )}
        <Problem error={error} />
        <div class="actions">
          <button type="submit" class="button primary" disabled={busy}>
            Call
          </button>
          <button
            type="button"
            class="button"
            onClick={() => act(async () => setJSON(json === undefined ? pretty(argumentsOf(fields, typed)) : undefined))}
          >
            {json === undefined ? "Edit as JSON" : "Back to the form"}
          </button>
          <small>It runs for real, with no model.</small>
        </div>
      </form>
      {runId && <CallResult key={runId} runId={runId} />}
    </div>
  );
}
