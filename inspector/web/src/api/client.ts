import { Cell, storedCell } from "../lib/cell";
import { parse } from "../lib/json";
import { base, navigate } from "../lib/router";
import type { Failure, Identity } from "./types";

/** In web storage and not a cookie, since cookies are shared by every port of a host. */
export const token = storedCell(`foundry.token${base}`);

/** The last token that the server would not take. */
export const refusedToken = new Cell("");

/** Who the server takes us for: undefined until it has said, and null when it wants a token. */
export const identity = new Cell<Identity | null | undefined>(undefined);

export const can = (role: Identity["can"][number]) => identity.value?.can.includes(role) ?? false;

/** Owners are not shown plugins or records. */
export const isOwner = () => Boolean(identity.value?.owner);

/** Counts the moments at which everything shown may be out of date. */
export const staleness = new Cell(0);

export const refreshAll = () => staleness.set(staleness.value + 1);

export class ApiError extends Error {
  /** The status is 0 when the server was not reached. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Moves a token from the address bar, where it would be bookmarked and shared, into storage. */
export function takeTokenFromAddress() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  navigate(location.pathname + location.search, true);
  token.set(given);
}

export async function request(url: string, method = "GET", body?: unknown, signal?: AbortSignal): Promise<Response> {
  const headers: Record<string, string> = body === undefined ? {} : { "Content-Type": "application/json" };
  const bearer = token.value;
  // Anything else would make fetch throw, which would pass for a server that is down.
  if (bearer) headers.Authorization = `Bearer ${bearer.replace(/[^ -~]/g, "?")}`;
  const response = await fetch(url, { method, headers, signal, body: JSON.stringify(body) }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && bearer === token.value) {
    identity.set(null);
    refusedToken.set(bearer);
  }
  const failure: Failure | undefined = await response.json().catch(() => undefined);
  throw new ApiError(response.status, failure?.error?.message ?? `The server answered ${response.status}.`);
}

export async function get<T>(url: string, signal?: AbortSignal): Promise<T> {
  return parse<T>(await (await request(url, "GET", undefined, signal)).text());
}

/** Changes something, and has every view read again, since not every change is an event. */
export async function send<T>(url: string, body?: unknown, method = "POST"): Promise<T> {
  try {
    return parse<T>((await (await request(url, method, body)).text()) || "null");
  } finally {
    refreshAll();
  }
}
