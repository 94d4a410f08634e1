import type { IconName } from "../ui/Icon";

/** The main views. Each owns the addresses that begin with one of its roots. */
export const sections: { label: string; icon: IconName; path: string[]; roots: string[] }[] = [
  { label: "Overview", icon: "overview", path: [], roots: [""] },
  { label: "Chat", icon: "chat", path: ["chat"], roots: ["chat"] },
  { label: "Runs", icon: "runs", path: ["runs"], roots: ["runs", "compare"] },
  { label: "Agents", icon: "agent", path: ["agents"], roots: ["agents", "instances", "plugins"] },
];
