import { useLayoutEffect } from "preact/hooks";
import { connection } from "../api/live";
import type { Identity } from "../api/types";
import { useCell } from "../lib/cell";
import { useRoute } from "../lib/router";
import { NewRun } from "../runs/NewRun";
import { Help } from "./Help";
import { onShortcut } from "./keys";
import { overlay } from "./overlay";
import { Palette } from "./Palette";
import { Sidebar } from "./Sidebar";
import { View } from "./View";

export function Shell({ who }: { who: Identity }) {
  const open = useCell(overlay);
  const lost = useCell(connection) === "lost";
  const { segments } = useRoute();
  useLayoutEffect(() => {
    document.addEventListener("keydown", onShortcut);
    return () => document.removeEventListener("keydown", onShortcut);
  }, []);
  return (
    <div class="shell">
      <Sidebar who={who} />
      <main>
        <div class="banner" role="status">
          {lost && "The connection is lost. Reconnecting, to go on from the last event seen…"}
        </div>
        <View key={segments[0] === "chat" ? "chat" : segments.join("/")} segments={segments} />
      </main>
      {open?.kind === "palette" && <Palette />}
      {open?.kind === "help" && <Help />}
      {open?.kind === "run" && <NewRun {...open} />}
    </div>
  );
}
