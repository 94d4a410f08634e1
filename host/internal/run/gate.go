package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

// requestPatience is how long a call may be paused for approval of a request.
const requestPatience = 10 * time.Minute

// suspension ends the loop of a run that must wait for an approval.
type suspension struct {
	approval Approval
	// stored is set when the approval was asked for by an earlier worker, or by a subagent.
	stored bool
}

func (s *suspension) Error() string { return "waiting for approval " + s.approval.ID }

func (s *suspension) change(checkpoint *Checkpoint) Change {
	c := Change{Settle: &Settlement{Status: Waiting}, Checkpoint: checkpoint}
	if !s.stored {
		c.Approval, c.Events = &s.approval, []event.Draft{s.approval.Event(event.ApprovalRequested)}
	}
	c.Events = append(c.Events, s.approval.Event(event.RunWaiting))
	return c
}

// denial is why a call may not run. Its text is empty if it may.
type denial struct{ class, text string }

// gate returns why a call may not run, if it may not. Its error is a
// *suspension when the answer is not to be had now.
func (w *worker) gate(ctx context.Context, tool Tool, call loop.Call) (denial, error) {
	ruling := w.consultPolicies(ctx, tool, call)
	if err := context.Cause(ctx); err != nil || ruling.Decision == api.Deny {
		return denial{event.DeniedByPolicy, ruling.Reason}, err
	}
	// insist is why a person must decide, whatever has been allowed for always.
	insist := ruling.Reason
	if doubted, err := w.inDoubt(ctx, tool, call); err != nil {
		return denial{}, err
	} else if doubted {
		insist = whyDoubted
	}
	// An earlier worker may have asked for a reason that no longer holds, and the answer still counts.
	a, err := Approval{}, ErrNotFound
	if !w.replied {
		a, err = w.store.CallApproval(ctx, w.Run.RootRunID, call.ID)
	}
	stored := err == nil
	if errors.Is(err, ErrNotFound) {
		var needed bool
		if a, needed, err = w.newCallApproval(ctx, tool, call, insist); !needed {
			return denial{}, err
		}
	}
	if err != nil {
		return denial{}, err
	}
	if a.Status == ApprovalPending {
		if w.tree.approver == nil {
			w.witnessGate(call, a, stored)
			return denial{}, &suspension{approval: a, stored: stored}
		}
		if a, err = w.ask(ctx, a, stored); err != nil {
			return denial{}, err
		}
	}
	w.witnessGate(call, a, stored)
	return denial{a.Status.Denial(), a.denial("The call")}, nil
}

func (w *worker) newCallApproval(ctx context.Context, tool Tool, call loop.Call, insist string) (a Approval, needed bool, err error) {
	a = w.newApproval(ApproveCall, tool, call, call.Input, w.limits.ApprovalTimeout)
	if a.Why = insist; insist != "" || !tool.NeedsApproval() && !tool.Spec.ApprovalCheck {
		return a, insist != "", nil
	}
	if a.CanAllowAlways = !tool.Spec.AlwaysAsk; a.CanAllowAlways {
		if allowed, err := w.store.AlwaysAllowed(ctx, a); err != nil {
			return a, false, err
		} else if allowed {
			w.witnessGate(call, Approval{Status: GateStanding}, false)
			return a, false, nil
		}
	}
	if tool.NeedsApproval() {
		a.Why = "Every call of this tool needs approval."
		return a, true, nil
	}
	check := api.Call{Kind: api.KindApproval, Name: tool.Spec.Name, Input: call.Input}
	output, err := w.invoke(ctx, check, &callHost{plugin: tool.Plugin, callID: call.ID, readOnly: true})
	if ctx.Err() != nil {
		return a, false, context.Cause(ctx)
	}
	need := api.ApprovalNeed{Needed: true}
	a.Why = "The tool asks for approval of this input."
	if err != nil || json.Unmarshal(output, &need) != nil {
		a.Why = "The tool could not say whether this input needs approval."
	}
	return a, need.Needed, nil
}

func (w *worker) newApproval(kind string, tool Tool, call loop.Call, input []byte, patience time.Duration) Approval {
	a := Approval{
		ID: ids.New("apr"), RunID: w.Run.RootRunID, ConversationID: w.tree.rootConversation, CallID: call.ID, Kind: kind,
		Tool: tool.Name, Plugin: tool.Plugin.Name, PluginID: tool.Plugin.ID, Build: tool.Plugin.Module.Hash,
		Input: input, Status: ApprovalPending, Version: 1, CreatedAt: time.Now(),
	}
	if w.Run.ParentRunID != "" {
		a.SubagentRunID = w.Run.ID
	}
	if patience > 0 {
		a.ExpiresAt = a.CreatedAt.Add(patience)
	}
	return a
}

// approveRequest pauses a call until a person has decided on one of its requests.
func (w *worker) approveRequest(ctx context.Context, tool Tool, call loop.Call, request []byte) error {
	if w.tree.approver == nil && w.Run.OneShot {
		return refuse(api.CodeDenied, "the request needs approval and nobody can answer; run on a terminal, or with --yes")
	}
	a := w.newApproval(ApproveRequest, tool, call, request, requestPatience)
	a.Why = "The grant for this address says to ask."
	a, err := w.ask(ctx, a, false)
	if err != nil {
		return err
	}
	if denial := a.denial("The request"); denial != "" {
		return refuse(api.CodeDenied, "%s", denial)
	}
	return nil
}

// ask waits, holding the lease, until the approval is decided: by the approver,
// by anyone else through the store, or by running out of time.
func (w *worker) ask(ctx context.Context, a Approval, stored bool) (Approval, error) {
	if !stored {
		if err := w.journal.commit(ctx, Change{Approval: &a, Events: []event.Draft{a.Event(event.ApprovalRequested)}}); err != nil {
			return a, err
		}
	}
	if w.tree.approver != nil {
		if err := w.askApprover(ctx, a); err != nil {
			return a, err
		}
	}
	var expiry <-chan time.Time
	if !a.ExpiresAt.IsZero() {
		expiry = time.After(time.Until(a.ExpiresAt) + time.Millisecond)
	}
	for {
		changed := w.store.Changed()
		current, err := w.store.Approval(ctx, a.ID)
		if err == nil && current.Status == ApprovalCancelled {
			err = errStopped
		}
		if err != nil || current.Status != ApprovalPending {
			return current, err
		}
		select {
		case <-changed:
		case <-expiry:
			if err := w.store.ExpireApprovals(ctx); err != nil {
				return a, err
			}
		case <-ctx.Done():
			return a, context.Cause(ctx)
		}
	}
}

// askApprover puts one question of a tree at a time, since the answer to one
// subagent's may settle another's.
func (w *worker) askApprover(ctx context.Context, a Approval) error {
	w.tree.asking.Lock()
	defer w.tree.asking.Unlock()
	if current, err := w.store.Approval(ctx, a.ID); err != nil || current.Status != ApprovalPending || ctx.Err() != nil {
		return err
	}
	decision, err := w.tree.approver(ctx, a)
	if errors.Is(err, ErrUndecided) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = w.store.Decide(ctx, a.ID, decision)
	if _, lost := errors.AsType[*ConflictError](err); lost {
		return nil
	}
	return err
}

// denial tells the model why the subject did not happen, and is "" if it may.
func (a Approval) denial(subject string) string {
	switch {
	case a.Status == ApprovalAllowed:
		return ""
	case a.Status != ApprovalDenied:
		return fmt.Sprintf("%s did not run: it needed approval, and that is now %s.", subject, a.Status)
	case a.Reason != "":
		return fmt.Sprintf("%s was denied, so it did not run. The reason: %s", subject, a.Reason)
	default:
		return subject + " was denied, so it did not run."
	}
}
