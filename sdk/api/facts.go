package api

import "encoding/json"

// Fact is one revision of something that has been learnt.
type Fact struct {
	ID       string          `json:"id"`
	Revision int64           `json:"revision"`
	Text     string          `json:"text"`
	Value    json.RawMessage `json:"value,omitempty"`
	// Source says where it was learnt. By is set by the host.
	Source      string       `json:"source,omitempty"`
	By          Author       `json:"by"`
	Verified    bool         `json:"verified"`
	Attestation *Attestation `json:"attestation,omitempty"`
}

// FactRef names one exact revision of a fact.
type FactRef struct {
	ID       string `json:"id"`
	Revision int64  `json:"revision"`
}

// EvidenceKind says what a fact must show.
type EvidenceKind string

// The kinds of evidence. All but information need an [Attestation].
const (
	EvidenceInformation EvidenceKind = "information"
	EvidenceAction      EvidenceKind = "action"
	EvidenceOutcome     EvidenceKind = "outcome"
	EvidenceApproval    EvidenceKind = "approval"
)

// Attestation vouches for an action, an outcome or an approval.
type Attestation struct {
	Kind EvidenceKind `json:"kind"`
	// Subject says what was done or approved.
	Subject string `json:"subject,omitempty"`
	Success bool   `json:"success"`
	// Actor is who did or approved it. For an API caller it is the token's name.
	Actor string `json:"actor,omitempty"`
}

// EvidenceRule says which facts can settle an item or answer a field. Without one,
// preparation leaves it alone.
type EvidenceRule struct {
	Kind EvidenceKind `json:"kind"`
	// AllowUnverified is for information only.
	AllowUnverified bool `json:"allowUnverified,omitempty"`
	// Subject, if set, must be the attestation's.
	Subject string `json:"subject,omitempty"`
	// Actors are those whose approval counts.
	Actors []string `json:"actors,omitempty"`
}

// Claim ties a revision of a fact to a goal's Item, or to the Field of a Form.
type Claim struct {
	Fact   FactRef     `json:"fact"`
	Item   string      `json:"item,omitempty"`
	Form   string      `json:"form,omitempty"`
	Field  string      `json:"field,omitempty"`
	Status ClaimStatus `json:"status"`
}

// ClaimStatus is how a claim stands. It lasts until its item or field is next written.
type ClaimStatus string

// The statuses of a claim. It goes to review when its fact is corrected.
const (
	ClaimValid  ClaimStatus = "valid"
	ClaimReview ClaimStatus = "review"
)

// FactRecord records a fact, or with ID and Revision corrects one.
type FactRecord struct {
	ID       string          `json:"id,omitempty"`
	Revision int64           `json:"revision,omitempty"`
	Text     string          `json:"text"`
	Value    json.RawMessage `json:"value,omitempty"`
	Source   string          `json:"source,omitempty"`
	// Verified is implied by an Attestation.
	Verified    bool         `json:"verified,omitempty"`
	Attestation *Attestation `json:"attestation,omitempty"`
	OperationID string       `json:"operationId,omitempty"`
}

// FactVerification adds a revision that says the same, and is verified.
type FactVerification struct {
	ID          string       `json:"id"`
	Revision    int64        `json:"revision"`
	Attestation *Attestation `json:"attestation,omitempty"`
	OperationID string       `json:"operationId,omitempty"`
}

// FactQuery selects facts, at their latest revisions and oldest first.
type FactQuery struct {
	// Search is a text that the fact's holds, in any case.
	Search string `json:"search,omitempty"`
	After  string `json:"after,omitempty"`
}

// FactPage is part of a listing, with the claims on its facts.
type FactPage struct {
	Facts  []Fact  `json:"facts"`
	Claims []Claim `json:"claims"`
	// Next is the After of the following page, and empty on the last.
	Next string `json:"next,omitempty"`
}
