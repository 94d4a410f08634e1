import { useLayoutEffect, useRef, useState } from "preact/hooks";

/**
 * Takes files that are dropped anywhere on the page, where the browser would
 * otherwise leave to show them. Returns whether any are being held over it.
 */
export function useFileDrop(onFiles: (files: FileList) => void): boolean {
  const [held, setHeld] = useState(false);
  const latest = useRef(onFiles);
  latest.current = onFiles;

  useLayoutEffect(() => {
    const onDrag = (e: DragEvent) => {
      if (!e.dataTransfer?.types.includes("Files")) return;
      e.preventDefault();
      setHeld(e.type === "dragover");
      if (e.type === "drop") latest.current(e.dataTransfer.files);
    };
    const mounted = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) addEventListener(type, onDrag, { signal: mounted.signal });
    return () => mounted.abort();
  }, []);

  return held;
}
