import type { Run } from "../api/types";
import { Cell } from "../lib/cell";

export type Overlay = { kind: "palette" | "help" } | { kind: "run"; agent?: string; instance?: string; again?: Run };

/** The dialog that is open. */
export const overlay = new Cell<Overlay | undefined>(undefined);

export const closeOverlay = () => overlay.set(undefined);
