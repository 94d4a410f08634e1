import { Cell } from "../lib/cell";
import { parse } from "../lib/json";
import { href } from "../lib/router";
import { ApiError, get, identity, refreshAll, refusedToken, request } from "./client";
import type { Event, EventData, Identity, Page, Ticket } from "./types";

/** An event of a known type, whose data follows from that type. */
export type Known = { [T in keyof EventData]: Omit<Event, "type" | "data"> & { type: T; data: EventData[T] } }[keyof EventData];

export const connection = new Cell<"connecting" | "live" | "lost">("connecting");

/** Counts the times that the cursor was lost. Whoever holds events must then read them again. */
export const resyncs = new Cell(0);

const listeners = new Set<(e: Event) => void>();

export function onEvent(listener: (e: Event) => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

const cursorGone = 4410;
const longestPause = 3000;

/**
 * Signs in, and follows every event over one websocket until the returned function is called.
 * The cursor is taken before any view reads, so nothing falls between a view's data and the stream.
 */
export function connect(): () => void {
  let cursor: number | undefined;
  let socket: WebSocket | undefined;
  let timer: number | undefined;
  let failures = 0;
  let stopped = false;

  function retry() {
    if (stopped) return;
    connection.set("lost");
    timer = setTimeout(open, Math.min(longestPause, 200 * 2 ** failures++));
  }

  async function open() {
    try {
      const who = await get<Identity>(href(["api", "me"]));
      if (cursor === undefined) {
        cursor = (await get<Page>(href(["api", "events"], { after: "latest", limit: 1 }))).next;
        resyncs.set(resyncs.value + 1);
      }
      const { ticket }: Ticket = await (await request(href(["api", "tickets"]), "POST")).json();
      if (stopped) return;
      identity.set(who);
      refusedToken.set("");
      listen(new URL(href(["api", "events"], { after: cursor, ticket }), location.origin.replace(/^http/, "ws")));
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 401)) retry();
    }
  }

  function listen(url: URL) {
    socket = new WebSocket(url);
    socket.onopen = () => {
      if (connection.value === "lost") refreshAll();
      connection.set("live");
    };
    socket.onmessage = (message) => {
      const e = parse<Event>(message.data);
      cursor = e.sequence;
      failures = 0;
      for (const listener of listeners) listener(e);
    };
    // After 4401 the next attempt asks who we are, and so tells a bad token from a late ticket.
    socket.onclose = ({ code }) => {
      if (code === cursorGone) cursor = undefined;
      retry();
    };
  }

  connection.set("connecting");
  void open();
  // Not everything is an event: another tab may rename a conversation.
  const reconcile = setInterval(() => document.hidden || refreshAll(), 20_000);
  return () => {
    stopped = true;
    clearTimeout(timer);
    clearInterval(reconcile);
    socket?.close();
  };
}
