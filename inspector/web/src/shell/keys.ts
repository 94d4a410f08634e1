import { can } from "../api/client";
import { base, href, navigate } from "../lib/router";
import { overlay } from "./overlay";

export const paletteKeys = /Mac|iP/.test(navigator.platform) ? "⌘ K" : "Ctrl K";

const find = (selector: string) => document.querySelector<HTMLElement>(selector);

function step(e: KeyboardEvent) {
  const list = find(".windowed");
  if (list) {
    list.focus();
    list.dispatchEvent(new KeyboardEvent("keydown", { key: e.key }));
    return;
  }
  const items = [...document.querySelectorAll<HTMLElement>("[data-item]")];
  const at = items.findIndex((item) => item.contains(document.activeElement));
  items[at < 0 ? 0 : at + (e.key === "j" ? 1 : -1)]?.focus();
}

/** Begins a conversation with the instance that is in view, or else with the first. */
export function newConversation() {
  const [, view, instance] = location.pathname.slice(base.length).split("/");
  navigate(view === "chat" && instance ? `${base}/chat/${instance}` : href(["chat"]));
  find(".composer textarea")?.focus();
}

const shortcuts: Record<string, (e: KeyboardEvent) => void> = {
  j: step,
  k: step,
  c: newConversation,
  n: () => can("run") && overlay.set({ kind: "run" }),
  "?": () => overlay.set({ kind: "help" }),
  "/": () => {
    const field = find("input[type=search]");
    if (field) field.focus();
    else overlay.set({ kind: "palette" });
  },
  Escape: () => (find("[data-dismiss] .icon-button") ?? find("[data-up]"))?.click(),
};

export function onShortcut(e: KeyboardEvent) {
  const target = e.target as HTMLElement;
  if (e.key === "k" && (e.metaKey || e.ctrlKey)) {
    e.preventDefault();
    overlay.set(overlay.value?.kind === "palette" ? undefined : { kind: "palette" });
  } else if (e.defaultPrevented || e.isComposing || e.metaKey || e.ctrlKey || e.altKey || find("dialog[open]")) {
    return;
  } else if (target.matches("input, textarea, select")) {
    if (e.key === "Escape") target.blur();
  } else if (Object.hasOwn(shortcuts, e.key)) {
    e.preventDefault();
    shortcuts[e.key]?.(e);
  }
}
