import { can, send } from "../api/client";
import type { Schedule } from "../api/types";
import { useAction } from "../api/useAction";
import { count, line, plural } from "../lib/format";
import { href } from "../lib/router";
import { Ago } from "../ui/Ago";
import { IconButton } from "../ui/IconButton";
import { Problem } from "../ui/Problem";
import { Status } from "../ui/Status";
import { Due } from "./Due";

const sources = { config: "config", api: "API", agent: "follow-up" };

function timing({ cron, timezone, every }: Schedule): string {
  if (cron) return `${cron} ${timezone ?? "UTC"}`;
  return every ? `every ${every}` : "once";
}

export function ScheduleRow({ schedule: s }: { schedule: Schedule }) {
  const { act, busy, error } = useAction();
  const url = href(["api", "schedules", s.id]);
  const task = line(s.message ?? (s.tool ? `Calls ${s.tool}` : `Runs ${s.script}`));
  const name = s.source === "config" ? s.id : line(s.name);
  const title = name || task;
  const remove = () => confirm(`Delete the schedule "${title}"? Its runs stay.`) && act(() => send(url, undefined, "DELETE"));
  return (
    <li class="automation schedule">
      <div class="automation-what">
        <p>
          <strong class="cut">{title}</strong> <span class="tag">{sources[s.source]}</span>
        </p>
        {name && <small class="cut">{task}</small>}
        <small class="cut" title={`Missed: ${s.missed}. Overlap: ${s.overlap}.`}>
          <span class="mono">{timing(s)}</span> · {s.instanceId}
          {s.owner && ` for ${line(s.owner)}`} · {plural(s.fired, "run")}
          {s.skipped > 0 && `, ${count(s.skipped)} skipped`}
        </small>
      </div>
      <dl>
        <dt>Next</dt>
        <dd>{!s.nextAt ? "none" : s.paused ? <span class="tag warn">paused</span> : <Due time={s.nextAt} />}</dd>
      </dl>
      <dl>
        <dt>Last</dt>
        <dd>
          {!s.lastAt ? (
            "never"
          ) : s.lastRunId ? (
            <a href={href(["runs", s.lastRunId])}>
              <Ago time={s.lastAt} />
            </a>
          ) : (
            <Ago time={s.lastAt} />
          )}
          {s.lastStatus && <Status status={s.lastStatus} />}
        </dd>
      </dl>
      {can(s.source === "config" || !s.message ? "admin" : "run") && (
        <div class="actions">
          {s.source !== "config" && <IconButton icon="close" label={`Delete ${title}`} onClick={remove} />}
          {s.nextAt && (
            <button
              type="button"
              class="button"
              aria-disabled={busy}
              onClick={() => act(() => send(url, { paused: !s.paused }, "PATCH"))}
            >
              {s.paused ? "Resume" : "Pause"}
            </button>
          )}
          <button type="button" class="button" aria-disabled={busy} onClick={() => act(() => send(`${url}/run`))}>
            Run now
          </button>
        </div>
      )}
      <Problem error={error ?? (s.error && `Its run cannot start: ${s.error}`)} />
    </li>
  );
}
