import { useLayoutEffect } from "preact/hooks";
import { identity, token } from "../api/client";
import { connect, connection } from "../api/live";
import { useCell } from "../lib/cell";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";

export function App() {
  const who = useCell(identity);
  const state = useCell(connection);
  useLayoutEffect(connect, [useCell(token)]);
  if (who === null) return <SignIn />;
  if (who) return <Shell key={`${who.name} ${who.owner}`} who={who} />;
  return <main class="gate">{state === "lost" && <p role="status">The server cannot be reached. Trying again…</p>}</main>;
}
