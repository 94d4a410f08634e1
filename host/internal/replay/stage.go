package replay

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// stage is the store of a replay. It keeps the history in memory, and answers from the recording.
type stage struct {
	// Store is nil: one worker needs no queue, cursor or log, and a tape answers for state.
	run.Store
	player *player
}

func (s stage) LeaseTime() time.Duration { return time.Hour }

func (s stage) Changed() <-chan struct{} { return nil }

func (s stage) Commit(_ context.Context, _ run.Lease, c *run.Change) (bool, error) {
	p := s.player
	p.mu.Lock()
	defer p.mu.Unlock()
	p.history = append(p.history, c.Messages...)
	for _, r := range c.Records {
		if r.Kind == run.RecordBlob || r.Kind == run.RecordImage {
			p.records[r.Hash] = r.Body
		}
	}
	if c.Approval != nil {
		p.asked = *c.Approval
	}
	if c.Settle != nil {
		p.settled = *c.Settle
	}
	return false, nil
}

func (s stage) History(context.Context, string) ([]loop.Message, error) {
	s.player.mu.Lock()
	defer s.player.mu.Unlock()
	return slices.Clone(s.player.history), nil
}

func (s stage) Record(_ context.Context, hash string) ([]byte, error) {
	s.player.mu.Lock()
	defer s.player.mu.Unlock()
	if body, ok := s.player.records[hash]; ok {
		return body, nil
	}
	return nil, run.ErrNotFound
}

// takeGate takes the next step if it has a status that is no decision.
func (p *player) takeGate(status run.ApprovalStatus) bool {
	a := p.peek().Approval
	if a == nil || a.Status != status {
		return false
	}
	p.at++
	return true
}

func (s stage) InDoubt(context.Context, string, string) (bool, error) {
	return s.player.takeGate(run.GateDoubted), nil
}

func (s stage) AlwaysAllowed(_ context.Context, a run.Approval) (bool, error) {
	next := s.player.peek().Approval
	return next != nil && next.CallID == a.CallID && s.player.takeGate(run.GateStanding), nil
}

func (s stage) CallApproval(_ context.Context, _, callID string) (run.Approval, error) {
	a := s.player.peek().Approval
	if a == nil || !a.Earlier || a.CallID != callID {
		return run.Approval{}, run.ErrNotFound
	}
	s.player.at++
	return run.Approval{Status: a.Status, Reason: a.Reason}, nil
}

// Approval answers the question that was last asked, as often as it is read.
func (s stage) Approval(context.Context, string) (run.Approval, error) {
	p := s.player
	if p.asked.Status != run.ApprovalPending {
		return p.asked, nil
	}
	doing := &run.GateRecord{Tool: p.asked.Tool, CallID: p.asked.CallID, Status: run.ApprovalPending}
	step, err := p.take(Step{Approval: doing}, func(s *Step) bool {
		return s.Approval != nil && s.Approval.CallID == doing.CallID && s.Approval.Status != run.ApprovalPending
	})
	if err == nil {
		p.asked.Status, p.asked.Reason = step.Approval.Status, step.Approval.Reason
	}
	return p.asked, err
}

// Submit plays a subagent's run, which its parent then finds to be over.
func (s stage) Submit(_ context.Context, sub run.Submission) (run.Run, error) {
	p := s.player
	if p.children[sub.Run.ID] != nil {
		return sub.Run, nil
	}
	doing := &Run{Setup: run.Setup{Content: sub.Setup.Content}, Start: Start{Agent: &run.Outline{Definition: api.Agent{Name: sub.Run.Agent}}}}
	step, err := p.take(Step{Subagent: doing}, func(s *Step) bool {
		return s.Subagent != nil && s.Subagent.Start.Agent.Definition.Name == sub.Run.Agent && same(s.Subagent.Setup.Content, sub.Setup.Content)
	})
	if err != nil {
		return run.Run{}, err
	}
	// A later worker knows it by its recorded id.
	p.children[sub.Run.ID], p.children[step.Subagent.ID] = step.Subagent, step.Subagent
	if err := p.play(p.ctx, step.Subagent, append(slices.Clip(p.above), p.agent)); err != nil {
		return run.Run{}, p.stop(err)
	}
	return sub.Run, nil
}

func (s stage) Run(_ context.Context, id string) (run.Run, error) {
	child := s.player.children[id]
	if child == nil {
		return run.Run{}, run.ErrNotFound
	}
	end := child.End()
	return run.Run{ID: id, Status: end.Status, Output: string(end.Output), Error: end.Error}, nil
}

// PendingApproval is asked when a subagent waits, and its parent then does too.
func (s stage) PendingApproval(context.Context, string) (run.Approval, error) {
	return run.Approval{}, nil
}

func (s stage) RequestStop(context.Context, string) error { return run.ErrNotFound }

func (s stage) ClaimChild(context.Context, run.Lease, string) (run.Claim, error) {
	return run.Claim{}, run.ErrNotClaimable
}

// clone returns a copy that shares nothing, for the engine to change.
func clone[T any](value T) (fresh T) {
	_ = json.Unmarshal(event.Marshal(value), &fresh) // it reads what it writes
	return fresh
}
