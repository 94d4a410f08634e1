import { useState } from "preact/hooks";
import { IconButton } from "./IconButton";

async function copy(text: string) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that is served over plain HTTP from another machine has no clipboard API.
  const fill = (e: ClipboardEvent) => {
    e.clipboardData?.setData("text/plain", text);
    e.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  if (!document.execCommand("copy")) throw new Error("the browser refused");
}

export function CopyButton({ text, what }: { text: string; what: string }) {
  const [outcome, setOutcome] = useState<"check" | "alert">();
  const onClick = async () => {
    setOutcome(
      await copy(text).then(
        () => "check" as const,
        () => "alert" as const,
      ),
    );
    setTimeout(() => setOutcome(undefined), 1500);
  };
  const label = outcome ? { check: "Copied", alert: "The browser refused to copy" }[outcome] : `Copy ${what}`;
  return <IconButton icon={outcome ?? "copy"} label={label} onClick={onClick} />;
}
