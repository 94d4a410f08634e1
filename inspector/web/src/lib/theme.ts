import { useEffect } from "preact/hooks";
import { Cell, storedCell, useCell } from "./cell";

const root = document.documentElement;
const { name = "", label = "", descriptor = "", accent } = root.dataset;

export const brand = { name, label };

/** "light" or "dark", or empty to follow the system. */
const theme = storedCell("foundry.theme");

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (theme.value || system) === "dark" ? "light" : "dark";
  theme.set(next === system ? "" : next);
}

function luminance(hex: string): number {
  const channel = (at: number) => ((Number.parseInt(hex.slice(at, at + 2), 16) / 255 + 0.055) / 1.055) ** 2.4;
  return 0.2126 * channel(1) + 0.7152 * channel(3) + 0.0722 * channel(5);
}

export function applyTheme() {
  const apply = () => root.setAttribute("data-theme", theme.value);
  theme.watch(apply);
  apply();
  if (accent) {
    root.style.setProperty("--accent", accent);
    // Above this luminance black has the better contrast, and either has at least 4.5 to 1.
    root.style.setProperty("--on-accent", luminance(accent) > 0.179 ? "#000" : "#fff");
  }
}

/** How many approvals wait. It heads the title, where it can be seen from another tab. */
export const titleCount = new Cell(0);

export function useTitle(view: string) {
  const waiting = useCell(titleCount);
  useEffect(() => {
    document.title = (waiting ? `(${waiting}) ` : "") + [view, name, descriptor].filter(Boolean).join(" · ");
  }, [view, waiting]);
}
