package guide

import (
	"context"
	"fmt"
	"iter"

	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

// Fact is one revision of something that has been learnt.
type Fact = api.Fact

// Attestation vouches for an [Action], an [Outcome] or an [Approval].
type Attestation = api.Attestation

// Evidence says which facts can settle an item or answer a field. An action, an
// outcome or an approval binds the model as well as the preparer.
type Evidence = api.EvidenceRule

// The kinds of evidence.
const (
	Information = api.EvidenceInformation
	Action      = api.EvidenceAction
	Outcome     = api.EvidenceOutcome
	Approval    = api.EvidenceApproval
)

// Finding is what [Record] and [Correct] store.
type Finding struct {
	Text string
	// Value, unless nil, is stored as JSON.
	Value  any
	Source string
	// Verified is implied by an Attestation.
	Verified    bool
	Attestation *Attestation
	// OperationID, if set, makes a repeat with the same finding return the first
	// result. [sdk.Run.CallID] serves, for one fact in a call.
	OperationID string
}

// Record stores a new fact.
func Record(ctx context.Context, f Finding) (Fact, error) { return Correct(ctx, Fact{}, f) }

// Correct adds a revision to a fact, if the given one is still its latest. The claims on it go to review.
func Correct(ctx context.Context, fact Fact, f Finding) (_ Fact, err error) {
	request := api.FactRecord{
		ID: fact.ID, Revision: fact.Revision, Text: f.Text, Source: f.Source,
		Verified: f.Verified, Attestation: f.Attestation, OperationID: f.OperationID,
	}
	if f.Value != nil {
		if request.Value, err = codec.Marshal(f.Value); err != nil {
			return Fact{}, fmt.Errorf("guide: the value of a fact: %w", err)
		}
	}
	return do[Fact](ctx, api.OpFactsRecord, request)
}

// Verify adds a revision that says the same and is verified. The attestation may be nil.
func Verify(ctx context.Context, fact Fact, attestation *Attestation) (Fact, error) {
	return do[Fact](ctx, api.OpFactsVerify, api.FactVerification{ID: fact.ID, Revision: fact.Revision, Attestation: attestation})
}

// GetFact reads a revision of a fact, or for 0 the latest.
func GetFact(ctx context.Context, id string, revision int64) (Fact, error) {
	return do[Fact](ctx, api.OpFactsGet, api.FactRef{ID: id, Revision: revision})
}

// Facts yields the latest revision of each fact whose text holds search, oldest first. It ends after an error.
func Facts(ctx context.Context, search string) iter.Seq2[Fact, error] {
	return guest.Paged(func(after string) ([]Fact, string, error) {
		page, err := do[api.FactPage](ctx, api.OpFactsList, api.FactQuery{Search: search, After: after})
		return page.Facts, page.Next, err
	})
}

func refTo(f Fact) *api.FactRef { return &api.FactRef{ID: f.ID, Revision: f.Revision} }
