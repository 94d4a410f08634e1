import { Cell, useCell } from "./cell";

export const base = document.documentElement.dataset.base ?? "";

type Params = Record<string, string | number | undefined>;

const address = new Cell(location.href);
addEventListener("popstate", () => address.set(location.href));

function search(params: Params): string {
  const given = Object.entries(params).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/** The address of a view or a route. Each segment is escaped, and empty parameters are left out. */
export function href(segments: string[], params: Params = {}): string {
  return `${base}/${segments.map(encodeURIComponent).join("/")}${search(params)}`;
}

/** The present address, with some parameters changed. */
export function withParams(params: Params): string {
  return location.pathname + search({ ...Object.fromEntries(new URLSearchParams(location.search)), ...params });
}

export function navigate(to: string, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", to);
  address.set(location.href);
}

export function setParams(params: Params) {
  navigate(withParams(params), true);
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function useRoute() {
  const url = new URL(useCell(address));
  return {
    segments: url.pathname.slice(base.length).split("/").filter(Boolean).map(decode),
    param: (name: string) => url.searchParams.get(name) ?? "",
  };
}

/** Makes plain links to other views change the view in place. */
export function followLinks() {
  document.addEventListener("click", (e) => {
    const link = (e.target as Element).closest("a");
    if (!link || link.target || link.download || link.origin !== location.origin) return;
    if (e.defaultPrevented || e.button || e.metaKey || e.ctrlKey || e.shiftKey || e.altKey) return;
    e.preventDefault();
    navigate(link.href);
  });
}
