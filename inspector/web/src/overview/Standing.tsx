import { can, send } from "../api/client";
import type { ApprovalPage } from "../api/types";
import { useAction } from "../api/useAction";
import { useQuery } from "../api/useQuery";
import { href } from "../lib/router";
import { Icon } from "../ui/Icon";
import { IconButton } from "../ui/IconButton";
import { Problem } from "../ui/Problem";

/** The tools that a conversation may call without asking, each with a button that takes that back. */
export function Standing({ conversationId }: { conversationId: string }) {
  const url = href(["api", "approvals"], { conversationId, standing: "true" });
  const approvals = useQuery<ApprovalPage>(url, { on: (e) => e.category === "approval" }).data?.approvals ?? [];
  const { act, error } = useAction();
  if (approvals.length === 0) return null;
  return (
    <>
      <Problem error={error} />
      <div class="tags standing">
        <small>Always allowed in this conversation</small>
        {approvals.map((a) => (
          <span key={a.id} class="chip" title={`Allowed by ${a.decidedBy}`}>
            <Icon name="shield" /> <span class="mono">{a.tool}</span>
            {can("approve") && (
              <IconButton
                icon="close"
                label={`Ask again before ${a.tool}`}
                onClick={() => act(() => send(href(["api", "approvals", a.id, "standing"]), undefined, "DELETE"))}
              />
            )}
          </span>
        ))}
      </div>
    </>
  );
}
