import { useRef } from "preact/hooks";
import type { Frame } from "../api/types";
import type { Remote } from "./remote";

const namedKeys = /^(Enter|Tab|Escape|Backspace|Delete|Home|End|Page(Up|Down)|Arrow\w+)$/;

/** The shortcuts that edit text. The rest stay with this browser, where paste reads the person's own clipboard. */
const editingKeys = /^[azy]$/;

/** A touch that moves less than this, in pixels, is a tap. */
const slop = 8;

/** A key as the remote browser names it, unless it is one that types text or is not passed on. */
function keyOf(e: KeyboardEvent): string | undefined {
  const command = e.ctrlKey || e.metaKey;
  const key = e.key.length === 1 ? e.key.toLowerCase() : e.key;
  // AltGr, with which some keyboards type, counts as Control and Alt.
  if (!namedKeys.test(key) && !(command && !e.altKey && editingKeys.test(key))) return undefined;
  return [command && "Control", e.altKey && "Alt", e.shiftKey && "Shift", key].filter(Boolean).join("+");
}

/** A remote page. A clear field over its picture takes the pointer, the keys, pastes and input methods. */
export function LiveView({ frame, remote }: { frame: Frame; remote: Remote }) {
  const touch = useRef<{ x: number; y: number; scrolled?: boolean }>();

  function point(e: MouseEvent) {
    const box = (e.currentTarget as HTMLElement).getBoundingClientRect();
    const along = (offset: number, size: number, whole: number) =>
      Math.round(Math.max(0, Math.min(whole - 1, (offset * whole) / size)));
    return { x: along(e.clientX - box.left, box.width, frame.width), y: along(e.clientY - box.top, box.height, frame.height) };
  }
  function onPointerMove(e: PointerEvent) {
    const [from, to] = [touch.current, point(e)];
    if (e.pointerType !== "touch") return remote.send({ type: "move", ...to });
    if (!from || (!from.scrolled && Math.hypot(from.x - to.x, from.y - to.y) < slop)) return;
    remote.send({ type: "wheel", ...to, deltaX: from.x - to.x, deltaY: from.y - to.y });
    touch.current = { ...to, scrolled: true };
  }
  function onPointerDown(e: PointerEvent) {
    if (e.pointerType === "touch") touch.current = point(e);
    else (e.currentTarget as HTMLElement).setPointerCapture(e.pointerId);
  }
  // A tap gives these two as well, and only they count the clicks.
  const onButton = (type: "down" | "up") => (e: MouseEvent) =>
    e.button === 0 && remote.send({ type, ...point(e), clicks: e.detail || 1 });
  function onWheel(e: WheelEvent) {
    if (e.ctrlKey) return;
    e.preventDefault();
    remote.send({ type: "wheel", ...point(e), deltaX: e.deltaX, deltaY: e.deltaY });
  }
  function onKeyDown(e: KeyboardEvent) {
    const key = e.isComposing ? undefined : keyOf(e);
    if (!key) return;
    e.preventDefault();
    if (key === "Shift+Escape") (e.currentTarget as HTMLElement).blur();
    else remote.send({ type: "key", key });
  }
  function onText(e: Event) {
    const field = e.currentTarget as HTMLTextAreaElement;
    if ((e as InputEvent).isComposing || !field.value) return;
    // The boxes of a one-time code often listen for keys, and text gives them none.
    remote.send(/^[a-z\d]$/i.test(field.value) ? { type: "key", key: field.value } : { type: "text", text: field.value });
    field.value = "";
  }
  return (
    <div class="live-view" style={{ "--ratio": frame.width / frame.height, "--width": `${frame.width}px` }}>
      <img alt="The page" src={`data:image/jpeg;base64,${frame.image}`} />
      <textarea
        aria-label="Type into the page. Shift and Esc leave it"
        autocomplete="off"
        autocapitalize="off"
        autocorrect="off"
        spellcheck={false}
        onPointerDown={onPointerDown}
        onPointerMove={onPointerMove}
        onMouseDown={onButton("down")}
        onMouseUp={onButton("up")}
        onWheel={onWheel}
        onKeyDown={onKeyDown}
        onInput={onText}
        onCompositionEnd={onText}
      />
    </div>
  );
}
