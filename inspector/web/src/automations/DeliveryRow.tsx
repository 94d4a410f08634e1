import { can, send } from "../api/client";
import type { Delivery } from "../api/types";
import { useAction } from "../api/useAction";
import { duration, line, plural } from "../lib/format";
import { href } from "../lib/router";
import { Ago } from "../ui/Ago";
import { Id } from "../ui/Id";
import { Problem } from "../ui/Problem";
import { Due } from "./Due";

const tones = { pending: "warn", delivered: "good", failed: "failed", skipped: "cancelled" };

export function DeliveryRow({ delivery: d }: { delivery: Delivery }) {
  const { act, busy, error } = useAction();
  const last = d.attempts.at(-1);
  const retry = () => act(() => send(href(["api", "deliveries", d.id, "retry"])));
  return (
    <li class="automation delivery">
      <div class="automation-what">
        <p>
          <strong class="cut">{d.name}</strong> <span class="tag">{d.type}</span>
        </p>
        {d.projection !== undefined && <small class="cut mono">{line(JSON.stringify(d.projection))}</small>}
        {last && (
          <details>
            <summary class="cut">
              {plural(last.number, "attempt")}
              {last.error && `: ${line(last.error)}`}
            </summary>
            <ol>
              {d.attempts.map((a) => (
                <li key={a.number} value={a.number}>
                  <Ago time={a.at} />, in {duration(a.durationMs)}: {a.error ? line(a.error) : `taken with ${a.status}`}
                </li>
              ))}
            </ol>
            <Id value={d.id} />
          </details>
        )}
      </div>
      <dl>
        <dt>Run</dt>
        <dd>
          <a href={href(["runs", d.runId])}>
            <Ago time={d.createdAt} />
          </a>
        </dd>
      </dl>
      <dl>
        <dt>Status</dt>
        <dd>
          <span class={`status ${tones[d.status]}`}>{d.status}</span>
          {d.nextAt && last && <Due time={d.nextAt} />}
        </dd>
      </dl>
      {can("admin") && d.status !== "skipped" && (
        <div class="actions">
          <button type="button" class="button" aria-disabled={busy} onClick={retry}>
            {d.status === "delivered" ? "Send again" : "Retry"}
          </button>
        </div>
      )}
      <Problem error={error} />
    </li>
  );
}
