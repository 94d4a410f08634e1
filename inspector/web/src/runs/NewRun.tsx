import { useState } from "preact/hooks";
import { can, get, isOwner, send } from "../api/client";
import { useAgents, useInstances, useSetup, useUsualInstance } from "../api/routes";
import type { ConversationPage, Instance, NewRun as NewRunBody, Run } from "../api/types";
import { useAction } from "../api/useAction";
import { parseObject, pretty } from "../lib/json";
import { href, navigate } from "../lib/router";
import { closeOverlay } from "../shell/overlay";
import { Dialog } from "../ui/Dialog";
import { Problem } from "../ui/Problem";

/** Stands for an instance that is yet to be made. No id has a space. */
const fresh = " new";

export function NewRun({ again, ...suggested }: { agent?: string; instance?: string; again?: Run }) {
  const usual = useUsualInstance();
  const agents = useAgents().data?.agents ?? [];
  const all = useInstances().data?.instances ?? [];
  const setup = useSetup(again).data;
  const [form, setForm] = useState({
    agent: again?.agent ?? suggested.agent,
    instance: again?.instanceId ?? suggested.instance,
    name: "",
    message: again?.message ?? "",
    latest: false,
  });
  const [typedContext, setContext] = useState<string>();
  const { act, busy, error } = useAction();
  const change = (fields: Partial<typeof form>) => setForm((old) => ({ ...old, ...fields }));
  const agent = form.agent ?? usual?.agent ?? "";
  const instances = all.filter((i) => i.agent === agent);
  const instance = form.instance ?? instances[0]?.id;
  const context = typedContext ?? pretty(setup?.context);

  async function start() {
    const body: NewRunBody = { instanceId: instance, message: form.message };
    if (context.trim()) body.context = parseObject(context, "The context");
    if (instance === fresh) {
      body.instanceId = (await send<Instance>(href(["api", "instances"]), { agent, name: form.name })).id;
      change({ instance: body.instanceId });
    } else if (form.latest) {
      const page = await get<ConversationPage>(href(["api", "conversations"], { instanceId: instance, limit: 1 }));
      body.conversationId = page.conversations[0]?.id;
    }
    const run = await send<Run>(href(["api", "runs"]), body);
    closeOverlay();
    navigate(href(["runs", run.id]));
  }

  return (
    <Dialog title={again ? "Run again" : "New run"} onClose={closeOverlay}>
      <form
        class="form"
        onSubmit={(e) => {
          e.preventDefault();
          void act(start);
        }}
        onKeyDown={(e) => e.key === "Enter" && (e.ctrlKey || e.metaKey) && e.currentTarget.requestSubmit()}
      >
        <div class="pair">
          <label>
            Agent
            <select value={agent} onChange={(e) => change({ agent: e.currentTarget.value, instance: undefined })}>
              {agents.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
          <label>
            Instance
            <select value={instance} onChange={(e) => change({ agent, instance: e.currentTarget.value })}>
              {instances.map((i) => (
                <option key={i.id} value={i.id}>
                  {i.name}
                </option>
              ))}
              {can("admin") && <option value={fresh}>A new instance…</option>}
            </select>
          </label>
        </div>
        {instance === fresh && (
          <label>
            Name of the instance
            <input required maxLength={200} value={form.name} onInput={(e) => change({ name: e.currentTarget.value })} />
          </label>
        )}
        <label>
          Message
          <textarea
            data-focus
            required
            rows={4}
            value={form.message}
            onInput={(e) => change({ message: e.currentTarget.value })}
          />
          {setup?.attachments && <small>Its files are not sent again: {setup.attachments.join(", ")}.</small>}
        </label>
        {!isOwner() && (
          <label>
            Context
            <textarea
              class="mono"
              rows={2}
              placeholder="Optional. A JSON object that the plugins are given"
              value={context}
              onInput={(e) => setContext(e.currentTarget.value)}
            />
          </label>
        )}
        <Problem error={error} />
        <footer>
          <label class="check">
            <input type="checkbox" checked={form.latest} onChange={(e) => change({ latest: e.currentTarget.checked })} />
            Continue the latest conversation
          </label>
          <button type="submit" class="button primary" disabled={busy || !instance}>
            Start
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
