package guidance

import (
	"context"
	"errors"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/internal/rules"
	"foundry/sdk/api"
)

// purpose marks the preparer's requests among a run's model events.
const purpose = "preparation"

// prepare asks the preparer about the facts that it has not seen. If that fails the
// run goes on without, and the same facts are put to it in the next.
func (k *keeper) prepare(ctx context.Context) error {
	p := k.book.Preparation(k.rt.Choices())
	if p == nil || p.Through == k.unprepared {
		return nil
	}
	system := strings.TrimSpace(rules.Instructions + "\n\n" + k.Declared.Preparer.Prompt)
	reply, err := k.rt.Ask(ctx, purpose, k.PreparerModel, system, string(event.Marshal(p)))
	var proposals []rules.Proposal
	if err == nil {
		proposals, err = rules.ReadProposals(reply)
	}
	if err == nil {
		return k.change(ctx, func() error {
			k.book.Propose(k.callBy(api.ByPreparer, ""), p, proposals)
			return nil
		})
	}
	if k.unprepared = p.Through; ctx.Err() == nil && !errors.Is(err, run.ErrStandIn) {
		k.rt.Note(event.New(event.ModelWarning, event.Model{Turn: k.rt.Turn(), Purpose: purpose, Message: "preparation was skipped: " + err.Error()}))
	}
	return context.Cause(ctx)
}
