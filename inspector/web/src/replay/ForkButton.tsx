import { useState } from "preact/hooks";
import { can } from "../api/client";
import { useSetup } from "../api/routes";
import type { Run } from "../api/types";
import { Icon } from "../ui/Icon";
import { ForkDialog, type Spot } from "./ForkDialog";
import { isRecorded } from "./ReplayActions";

export function ForkButton({ run, spot }: { run: Run; spot: Spot }) {
  const [open, setOpen] = useState(false);
  const setup = useSetup(run).data;
  if (!isRecorded(run) || !can("run") || !setup || setup.call || setup.errand || !(spot.callId || spot.turn)) return null;
  return (
    <div>
      <button type="button" class="button" onClick={() => setOpen(true)}>
        <Icon name="fork" /> Fork from here
      </button>
      {open && <ForkDialog run={run} spot={spot} onClose={() => setOpen(false)} />}
    </div>
  );
}
