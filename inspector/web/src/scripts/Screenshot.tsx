import { useEffect, useRef, useState } from "preact/hooks";
import type { Image } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href } from "../lib/router";
import { Dialog } from "../ui/Dialog";

/** An image that a script took. It is read when it comes into view, and a click enlarges it. */
export function Screenshot({ runId, hash }: { runId: string; hash: string }) {
  const ref = useRef<HTMLButtonElement>(null);
  const [seen, setSeen] = useState(false);
  const [large, setLarge] = useState(false);
  const { data, error } = useQuery<Image>(seen ? href(["api", "runs", runId, "images", hash]) : undefined, { fixed: true });
  const source = data && `data:${data.mimeType};base64,${data.data}`;
  useEffect(() => {
    const observer = new IntersectionObserver((changes) => changes.some((change) => change.isIntersecting) && setSeen(true));
    observer.observe(ref.current as HTMLElement);
    return () => observer.disconnect();
  }, []);
  return (
    <>
      <button ref={ref} type="button" class="screenshot" title="Enlarge" onClick={() => setLarge(Boolean(source))}>
        {source ? <img alt="A screenshot" src={source} /> : <small>{error?.message ?? "Loading…"}</small>}
      </button>
      {large && (
        <Dialog title="Screenshot" onClose={() => setLarge(false)} wide>
          <img class="enlarged" alt="The screenshot, enlarged" src={source} />
        </Dialog>
      )}
    </>
  );
}
