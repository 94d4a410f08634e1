import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Attachment, Said } from "../api/types";
import { useAction } from "../api/useAction";
import { bytes } from "../lib/format";
import { Icon } from "../ui/Icon";
import { IconButton } from "../ui/IconButton";
import { Problem } from "../ui/Problem";
import { useFileDrop } from "./useFileDrop";

/** What was typed and not sent, so that looking at another view does not lose it. */
const drafts = new Map<string, string>();

/** The server takes 32 MiB, and base64 adds a third. */
const maxBytes = 23 << 20;

function encode(file: File): Promise<Attachment> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result).split(",").at(-1) ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
}

type Props = {
  draftKey: string;
  name: string;
  onSend: (said: Said) => Promise<void>;
  /** Given while a run is under way. Sending then redirects it. */
  onStop?: () => Promise<unknown>;
};

export function Composer({ draftKey, name, onSend, onStop }: Props) {
  const [text, showText] = useState(drafts.get(draftKey) ?? "");
  const [files, setFiles] = useState<File[]>([]);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const { act, busy, error } = useAction();
  const empty = !text.trim() && files.length === 0;
  const setText = (value: string) => showText(drafts.set(draftKey, value).get(draftKey) ?? "");
  const dropping = useFileDrop(take);
  useLayoutEffect(() => field.current?.focus(), []);

  async function submit() {
    const message = field.current?.value ?? "";
    if (!message.trim() && files.length === 0) return;
    if (files.reduce((sum, file) => sum + file.size, 0) > maxBytes)
      throw new Error(`The files are larger than ${bytes(maxBytes)} in all.`);
    await onSend({ message, attachments: await Promise.all(files.map(encode)) });
    // What was typed or attached while the message was on its way stays.
    const now = drafts.get(draftKey) ?? "";
    setText(now.startsWith(message) ? now.slice(message.length) : now);
    setFiles((all) => all.filter((file) => !files.includes(file)));
  }
  function take(given: FileList | null) {
    const added = [...(given ?? [])];
    setFiles((all) => [...all, ...added]);
    if (picker.current) picker.current.value = "";
    field.current?.focus();
  }
  function onPaste(e: ClipboardEvent) {
    const data = e.clipboardData;
    // Office programs put a picture of the copied text beside the text.
    if (!data?.files.length || (data.types.includes("text/plain") && data.types.includes("text/html"))) return;
    e.preventDefault();
    take(data.files);
  }
  function onKeyDown(e: KeyboardEvent) {
    if (e.key !== "Enter" || e.shiftKey || e.isComposing) return;
    e.preventDefault();
    void act(submit);
  }

  return (
    <div class="composer">
      <Problem error={error} />
      <form aria-label="Compose" class={dropping ? "dropping" : ""}>
        {files.length > 0 && (
          <div class="tags">
            {files.map((file) => (
              <span class="chip">
                <Icon name="file" /> {file.name} <small>{bytes(file.size)}</small>
                <IconButton
                  icon="close"
                  label={`Remove ${file.name}`}
                  onClick={() => setFiles(files.filter((f) => f !== file))}
                />
              </span>
            ))}
          </div>
        )}
        <textarea
          ref={field}
          rows={1}
          aria-label="Message"
          placeholder={onStop ? "Send a message to stop this run and redirect it" : `Message ${name}`}
          value={text}
          onInput={(e) => setText(e.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={onPaste}
        />
        <div class="actions">
          <input ref={picker} type="file" multiple hidden onChange={(e) => take(e.currentTarget.files)} />
          <IconButton icon="clip" label="Attach images, PDFs or text" onClick={() => picker.current?.click()} />
          <small class="grow">
            <span class="wide">Enter sends. Shift and Enter add a line.</span>
          </small>
          {onStop && (
            <button type="button" class="button danger" onClick={() => act(onStop)}>
              <Icon name="stop" /> Stop
            </button>
          )}
          <button type="button" class="button primary" disabled={busy || empty} onClick={() => act(submit)}>
            <Icon name="send" /> {onStop ? "Redirect" : "Send"}
          </button>
        </div>
      </form>
    </div>
  );
}
