import { isOwner } from "../api/client";
import type { IconName } from "../ui/Icon";

type Section = { label: string; icon: IconName; path: string[]; roots: string[] };

const host: Section = { label: "Host", icon: "server", path: ["host"], roots: ["host"] };

/** The main views. Each owns the addresses that begin with one of its roots. */
export const sections = (): Section[] => [
  { label: "Overview", icon: "overview", path: [], roots: [""] },
  { label: "Chat", icon: "chat", path: ["chat"], roots: ["chat"] },
  { label: "Runs", icon: "runs", path: ["runs"], roots: ["runs", "compare", "handoff"] },
  { label: "Agents", icon: "agent", path: ["agents"], roots: ["agents", "instances", "plugins"] },
  { label: "Automations", icon: "wait", path: ["automations"], roots: ["automations"] },
  ...(isOwner() ? [] : [host]),
];
