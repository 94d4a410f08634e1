package server

import (
	"context"

	"foundry/host/internal/access"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// ApprovalPage is a page of approvals, oldest first.
type ApprovalPage struct {
	Approvals []run.Approval `json:"approvals"`
	Next      string         `json:"next,omitempty"`
}

// Decision is the body that settles an approval.
type Decision struct {
	Decision        run.Verdict `json:"decision" enum:"allow_once,allow_always,deny"`
	Reason          string      `json:"reason,omitempty" maxLength:"1000" doc:"The model is told it with a denial."`
	ExpectedVersion *int64      `json:"expectedVersion,omitempty" doc:"If the approval is at another version, nothing changes."`
}

type listApprovalsInput struct {
	Paging
	Status         string `query:"status" enum:"pending,allowed,denied,expired,cancelled"`
	RunID          string `query:"runId" maxLength:"128"`
	ConversationID string `query:"conversationId" maxLength:"128"`
	Standing       bool   `query:"standing" doc:"Lists the decisions to allow always that are in force."`
}

func (s *Server) approvalRoutes() {
	handle(s, route{pattern: "GET /api/approvals", id: "listApprovals", summary: "List approvals", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *listApprovalsInput) (out ApprovalPage, err error) {
			if in.Cursor != "" {
				if _, err := s.approval(ctx, c, in.Cursor); err != nil {
					return out, cursorError(err)
				}
			}
			all, err := s.Store.Approvals(ctx, store.ApprovalQuery{
				Status: run.ApprovalStatus(in.Status), RunID: in.RunID, ConversationID: in.ConversationID,
				Standing: in.Standing, Owner: c.Owner, After: in.Cursor, Limit: in.Limit + 1,
			})
			out.Approvals, out.Next = page(all, in.Paging, func(a run.Approval) string { return a.ID })
			return out, err
		})
	handle(s, route{pattern: "GET /api/approvals/{id}", id: "getApproval", summary: "Get an approval", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *ByID) (run.Approval, error) {
			return s.approval(ctx, c, in.ID)
		})
	handle(s, route{pattern: "POST /api/approvals/{id}", id: "decide", summary: "Allow or deny; the first decision wins", role: access.Approve},
		func(ctx context.Context, c access.Caller, in *bodyFor[Decision]) (run.Approval, error) {
			approval, err := s.Decide(ctx, in.ID, run.Decision{Verdict: in.Body.Decision, Reason: in.Body.Reason, By: c.Name, ExpectedVersion: in.Body.ExpectedVersion})
			return approval, found("approval", c, "", err)
		})
	handleEmpty(s, route{pattern: "DELETE /api/approvals/{id}/standing", id: "revokeStanding", summary: "Revoke a decision to allow always", role: access.Approve},
		func(ctx context.Context, c access.Caller, in *ByID) error {
			return found("standing approval", c, "", s.Store.Revoke(ctx, in.ID, c.Name))
		})
}

func (s *Server) approval(ctx context.Context, c access.Caller, id string) (run.Approval, error) {
	approval, err := s.Store.Approval(ctx, id)
	var r run.Run
	if err == nil {
		r, err = s.Store.Run(ctx, approval.RunID)
	}
	return approval, found("approval", c, r.Owner, err)
}
