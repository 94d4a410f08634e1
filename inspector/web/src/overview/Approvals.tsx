import type { Approval, ApprovalPage } from "../api/types";
import { useQuery } from "../api/useQuery";
import { href } from "../lib/router";
import { HandOffCard } from "../scripts/HandOffCard";
import { ApprovalCard } from "./ApprovalCard";

export function usePending(filter: { runId?: string; conversationId?: string } | undefined): Approval[] {
  const url = filter && href(["api", "approvals"], { ...filter, status: "pending" });
  return useQuery<ApprovalPage>(url, { on: (e) => e.category === "approval" || e.category === "run" }).data?.approvals ?? [];
}

export function Approvals({ approvals, linked }: { approvals: Approval[]; linked?: boolean }) {
  return (
    <>
      {approvals.map((approval) => {
        const Card = approval.kind === "handoff" ? HandOffCard : ApprovalCard;
        return <Card key={approval.id} approval={approval} linked={linked} />;
      })}
    </>
  );
}
