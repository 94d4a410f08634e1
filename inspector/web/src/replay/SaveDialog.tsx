import { useState } from "preact/hooks";
import { request } from "../api/client";
import type { Run } from "../api/types";
import { useAction } from "../api/useAction";
import { href } from "../lib/router";
import { Dialog } from "../ui/Dialog";
import { Problem } from "../ui/Problem";

/** Names a test by the first words of its message. */
const nameOf = (run: Run) =>
  run.message
    .slice(0, 200)
    .toLowerCase()
    .match(/[\p{L}\p{N}]{1,20}/gu)
    ?.slice(0, 5)
    .join("-") ?? run.id;

export function SaveDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const [name, setName] = useState(`${nameOf(run)}.json`);
  const [alone, setAlone] = useState(false);
  const { act, busy, error } = useAction();

  async function save() {
    const response = await request(href(["api", "runs", run.id, "recording"], { modules: alone ? "always" : "auto" }));
    const url = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href: url, download: name.replace(/(\.json)?$/, ".json") }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
    onClose();
  }

  return (
    <Dialog title="Save as test" onClose={onClose}>
      <form
        class="form"
        onSubmit={(e) => {
          e.preventDefault();
          void act(save);
        }}
      >
        <label>
          File
          <input data-focus required maxLength={200} value={name} onInput={(e) => setName(e.currentTarget.value)} />
          <small>
            Put it in the project's folder <code>tests</code>, and <code>foundry test</code> replays it.
          </small>
        </label>
        <p>
          It holds no secret, but it holds the conversation, and the files, settings, state and HTTP responses that were read.
          Look it over before you share it.
        </p>
        <Problem error={error} />
        <footer>
          <label class="check">
            <input type="checkbox" checked={alone} onChange={(e) => setAlone(e.currentTarget.checked)} />
            Include the modules, to replay it elsewhere
          </label>
          <button type="submit" class="button primary" disabled={busy}>
            Download
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
