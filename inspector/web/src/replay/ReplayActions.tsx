import { useState } from "preact/hooks";
import { isOwner } from "../api/client";
import type { Run } from "../api/types";
import { isOver } from "../lib/format";
import { Icon } from "../ui/Icon";
import { ReplayDialog } from "./ReplayDialog";
import { SaveDialog } from "./SaveDialog";

/** A subagent's steps are in its root's recording. */
export const isRecorded = (run: Run) => !isOwner() && !run.parentRunId && (isOver(run) || run.status === "waiting");

export function ReplayActions({ run }: { run: Run }) {
  const [open, setOpen] = useState<"replay" | "save">();
  const close = () => setOpen(undefined);
  if (!isRecorded(run)) return null;
  return (
    <>
      <button type="button" class="button" onClick={() => setOpen("replay")}>
        <Icon name="replay" /> Replay
      </button>
      <button type="button" class="button" onClick={() => setOpen("save")}>
        <Icon name="download" /> Save as test
      </button>
      {open === "replay" && <ReplayDialog run={run} onClose={close} />}
      {open === "save" && <SaveDialog run={run} onClose={close} />}
    </>
  );
}
