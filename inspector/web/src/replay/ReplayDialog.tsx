import { useEffect, useState } from "preact/hooks";
import { request } from "../api/client";
import type { Replay, Run } from "../api/types";
import { count } from "../lib/format";
import { href } from "../lib/router";
import { Dialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { Pending } from "../ui/Pending";
import { type Build, BuildChoice } from "./BuildChoice";
import { Diverged } from "./Diverged";

export function ReplayDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const [build, setBuild] = useState<Build>("current");
  const [{ result, error }, setState] = useState<{ result?: Replay; error?: Error }>({});
  useEffect(() => {
    const leaving = new AbortController();
    setState({});
    request(href(["api", "runs", run.id, "replay"]), "POST", { build }, leaving.signal)
      .then(async (response) => setState({ result: await response.json() }))
      .catch((error: Error) => leaving.signal.aborted || setState({ error }));
    return () => leaving.abort();
  }, [run.id, build]);

  const rebuilt = result?.builds?.filter((b) => !b.recorded).map((b) => b.plugin) ?? [];
  return (
    <Dialog title="Replay" onClose={onClose}>
      <div class="form replay">
        <BuildChoice value={build} onChange={setBuild} />
        {!result ? (
          <Pending error={error} />
        ) : result.divergence ? (
          <Diverged at={result.divergence} />
        ) : (
          <p class="identical" role="status">
            <Icon name="check" /> Identical in all {count(result.steps)} steps.
          </p>
        )}
        <p class="muted">
          The plugins' code runs against the record. No model is asked, and nothing is sent or changed.
          {rebuilt.length > 0 && ` Changed since the run: ${rebuilt.join(", ")}.`}
          {result && result.answered > 0 && ` Calls that were answered from the record: ${count(result.answered)}.`}
        </p>
      </div>
    </Dialog>
  );
}
