import type { Grants, Plugin } from "../api/types";

type Line = { kind: string; target?: string; note?: string; lacking?: boolean };

function grantLines(g: Grants): Line[] {
  const folders = (kind: "read" | "write") =>
    Object.entries(g[kind] ?? {}).map(([target, folder]) => ({ kind, target, note: `is ${folder}` }));
  return [
    ...(g.net ?? []).map((target) => ({ kind: "net", target })),
    ...(g.ask ?? []).map((target) => ({ kind: "net", target, note: "Each request needs approval." })),
    ...folders("read"),
    ...folders("write"),
    ...Object.entries(g.secrets ?? {}).map(([target, hosts]) => ({
      kind: "secret",
      target,
      note: `Sent only to ${hosts.join(", ")}.`,
    })),
    ...(g.rawSecrets ?? []).map((target) => ({ kind: "raw secret", target })),
    ...(g.payloads ? [{ kind: "payloads" }] : []),
    ...(g.browser
      ? [{ kind: "browser", note: g.profile ? `It keeps its sign-ins in the profile ${g.profile}.` : "It keeps no sign-in." }]
      : []),
    ...(g.evaluate ? [{ kind: "evaluate", note: "Its own code may run in the browser's pages." }] : []),
    ...(g.sandbox ? [{ kind: "sandbox", note: "It runs commands in a confined workspace." }] : []),
  ];
}

function column(title: string, lines: Line[], none: string) {
  return (
    <div class="card padded">
      <h3>{title}</h3>
      {lines.length === 0 && <p class="muted">{none}</p>}
      {lines.map(({ kind, target, note, lacking }) => (
        <p key={`${kind} ${target} ${note}`} class="permission">
          <span class="tag">{kind}</span> <span class="mono">{target}</span> <span class="muted">{note}</span>{" "}
          {lacking && <span class="tag warn">not granted</span>}
        </p>
      ))}
    </div>
  );
}

export const Granted = ({ grants }: { grants: Grants }) =>
  column("Granted", grantLines(grants), "Nothing. It can reach no network, file or secret.");

export function Permissions({ plugin }: { plugin: Plugin }) {
  const asked = plugin.asked.map((p) => ({
    ...p,
    lacking: plugin.lacking.some((other) => other.kind === p.kind && other.target === p.target),
    note: [p.hosts && `For ${p.hosts.join(", ")}.`, p.reason].filter(Boolean).join(" "),
  }));
  return (
    <div class="pair">
      {column("Asked for", asked, "Nothing.")}
      <Granted grants={plugin.granted} />
    </div>
  );
}
