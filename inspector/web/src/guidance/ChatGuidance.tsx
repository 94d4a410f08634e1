import type { PluginGuidanceSummary } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href } from "../lib/router";
import { GuidanceCard } from "./GuidanceCard";

/** From this width the card is beside the messages, as guidance.css has it, and so starts open. */
const roomy = matchMedia("(min-width: 1240px)");

/** A conversation's guidance as it now stands. Another conversation of its instance may change it. */
export function ChatGuidance({ conversationId }: { conversationId: string }) {
  const url = href(["api", "conversations", conversationId, "guidance"]);
  const { data } = useQuery<PluginGuidanceSummary>(url, { on: (e) => e.category === "guidance" });
  return data?.scope ? <GuidanceCard summary={data} open={roomy.matches} /> : null;
}
