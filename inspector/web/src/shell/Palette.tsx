import { useLayoutEffect, useState } from "preact/hooks";
import { can } from "../api/client";
import { useAgents, useInstances, usePlugins, useRuns } from "../api/routes";
import { line } from "../lib/format";
import { href, navigate } from "../lib/router";
import { toggleTheme } from "../lib/theme";
import { Dialog } from "../ui/Dialog";
import { Icon, type IconName } from "../ui/Icon";
import { newConversation } from "./keys";
import { closeOverlay, overlay } from "./overlay";
import { sections } from "./sections";

type Command = { icon: IconName; label: string; hint: string; run: () => void };

const go = (icon: IconName, label: string, hint: string, to: string): Command => ({ icon, label, hint, run: () => navigate(to) });

function useCommands(text: string): Command[] {
  const agents = useAgents().data?.agents ?? [];
  const instances = useInstances().data?.instances ?? [];
  const plugins = usePlugins().data?.plugins ?? [];
  const runs = useRuns({ q: text, limit: 6 }).data?.runs ?? [];
  const starts: Command[] = [
    { icon: "plus", label: "New run", hint: "Command", run: () => overlay.set({ kind: "run" }) },
    { icon: "plus", label: "New conversation", hint: "Command", run: newConversation },
  ];
  const all: Command[] = [
    ...(can("run") ? starts : []),
    ...sections().map((s) => go(s.icon, s.label, "View", href(s.path))),
    go("alert", "Failed runs", "View", href(["runs"], { status: "failed" })),
    { icon: "theme", label: "Switch theme", hint: "Command", run: toggleTheme },
    { icon: "keys", label: "Keyboard", hint: "Help", run: () => overlay.set({ kind: "help" }) },
    ...instances.map((i) => go("chat", `Chat with ${i.name}`, "Instance", href(["chat", i.id]))),
    ...agents.map((a) => go("agent", a.name, "Agent", href(["agents", a.name]))),
    ...plugins.flatMap((p) => [
      go("plugin", p.name, "Plugin", href(["plugins", p.name])),
      ...(text ? (p.manifest.tools ?? []) : []).map((t) =>
        go("tool", t.name, `Tool of ${p.name}`, href(["plugins", p.name], { tool: t.name })),
      ),
    ]),
  ];
  const words = text.toLowerCase().split(/\s+/);
  return [
    ...all.filter((c) => words.every((word) => `${c.label} ${c.hint}`.toLowerCase().includes(word))).slice(0, 40),
    ...runs.map((r) => go("runs", line(r.message) || r.id, `Run, ${r.status}`, href(["runs", r.id]))),
  ];
}

export function Palette() {
  const [text, setText] = useState("");
  const [cursor, setCursor] = useState(0);
  const commands = useCommands(text.trim());
  const at = Math.min(cursor, commands.length - 1);
  useLayoutEffect(() => document.getElementById(`command-${at}`)?.scrollIntoView({ block: "nearest" }), [at]);

  function choose(command?: Command) {
    if (!command) return;
    closeOverlay();
    command.run();
  }
  function onKeyDown(e: KeyboardEvent) {
    const move = { ArrowDown: 1, ArrowUp: commands.length - 1 }[e.key];
    if (move !== undefined) setCursor((at + move) % commands.length || 0);
    else if (e.key === "Enter" && !e.isComposing) choose(commands[at]);
    else return;
    e.preventDefault();
  }
  return (
    <Dialog title="Command palette" onClose={closeOverlay} bare>
      <div class="palette-field">
        <Icon name="search" />
        <input
          data-focus
          role="combobox"
          aria-label="Command"
          aria-expanded={at >= 0}
          aria-controls="commands"
          aria-activedescendant={at < 0 ? undefined : `command-${at}`}
          placeholder="Find a run, an agent, a tool or a command"
          maxLength={200}
          value={text}
          onInput={(e) => {
            setText(e.currentTarget.value);
            setCursor(0);
          }}
          onKeyDown={onKeyDown}
        />
      </div>
      <div id="commands" class="commands" role="listbox" aria-label="Results" tabIndex={0} hidden={at < 0} onKeyDown={onKeyDown}>
        {commands.map((c, i) => (
          // biome-ignore lint/a11y/useKeyWithClickEvents: the field takes the keys
          <div id={`command-${i}`} role="option" tabIndex={-1} aria-selected={i === at} onClick={() => choose(c)}>
            <Icon name={c.icon} />
            <span class="cut">{c.label}</span>
            <small>{c.hint}</small>
          </div>
        ))}
      </div>
      {at < 0 && <p class="note">Nothing matches.</p>}
    </Dialog>
  );
}
