import { useEffect, useState } from "preact/hooks";
import { get, request } from "../api/client";
import type { Frame } from "../api/types";
import { href } from "../lib/router";

type Point = { x: number; y: number };

/** What a person does to a page that has been handed to them. Points are in the frame's own width and height. */
export type Input =
  | ({ type: "move" } & Point)
  | ({ type: "click" | "down" | "up"; clicks: number } & Point)
  | ({ type: "wheel"; deltaX: number; deltaY: number } & Point)
  | { type: "key"; key: string }
  | { type: "text"; text: string };

const retryPause = 1000;

const route = (approvalId: string, after?: number) => href(["api", "approvals", approvalId, "view"], { after });

/** The latest frame of a hand-off. The server holds each request until the page changes. */
export function useFrame(approvalId: string) {
  const [state, setState] = useState<{ frame?: Frame; error?: Error }>({});
  useEffect(() => {
    const mounted = new AbortController();
    const follow = async () => {
      for (let after = 0; !mounted.signal.aborted; ) {
        try {
          const frame = await get<Frame>(route(approvalId, after), mounted.signal);
          after = frame.sequence;
          setState({ frame: after ? frame : undefined });
          // A tab that is hidden draws nothing, and so asks for nothing.
          await new Promise(requestAnimationFrame);
        } catch (error) {
          after = 0;
          setState((old) => ({ ...old, error: error as Error }));
          await new Promise((resolve) => setTimeout(resolve, retryPause));
        }
      }
    };
    void follow();
    return () => mounted.abort();
  }, [approvalId]);
  return state;
}

/** Sends a person's input in order, one request at a time. */
export class Remote {
  private queue: Input[] = [];
  /** Settles when all that has been given is sent. */
  idle: Promise<void> = Promise.resolve();

  constructor(
    private approvalId: string,
    private onOutcome: (error?: Error) => void,
  ) {}

  send(input: Input) {
    const last = this.queue.at(-1);
    if (last?.type === "move" && input.type === "move") {
      Object.assign(last, input);
    } else if (last?.type === "wheel" && input.type === "wheel") {
      Object.assign(last, { deltaX: last.deltaX + input.deltaX, deltaY: last.deltaY + input.deltaY });
    } else {
      this.queue.push(input);
      this.idle = this.idle.then(() => this.sendNext());
    }
  }

  private async sendNext() {
    const input = this.queue.shift();
    if (!input) return;
    try {
      await request(route(this.approvalId), "POST", input);
      if (input.type !== "move") this.onOutcome();
    } catch (error) {
      // What follows a lost click would go to the wrong field.
      this.queue = [];
      this.onOutcome(error as Error);
    }
  }
}
