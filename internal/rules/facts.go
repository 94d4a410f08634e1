package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"foundry/sdk/api"
)

const (
	factPrefix = "f"
	factPage   = 50
)

type fact struct {
	revisions []api.Fact
	// position is that of the entry which made the latest revision.
	position int
}

func (f *fact) latest() api.Fact { return f.revisions[len(f.revisions)-1] }

// Target is a goal's Item, or the Field of a Form.
type Target struct {
	Item  string `json:"item,omitempty"`
	Form  string `json:"form,omitempty"`
	Field string `json:"field,omitempty"`
}

func (s *State) applyFact(e *Entry) {
	if e.Fact == nil {
		return
	}
	if e.Fact.Revision == 1 {
		s.facts = append(s.facts, &fact{})
	}
	f := s.facts[s.indexOf(e.Fact.ID)]
	// A verification says the same as before, unless it changes what was attested.
	corrected := e.Fact.Revision > 1 && (e.Op == api.OpFactsRecord || f.latest().Attestation != nil && *f.latest().Attestation != *e.Fact.Attestation)
	f.revisions, f.position = append(f.revisions, *e.Fact), e.Position
	if !corrected {
		return
	}
	for target, claim := range s.claims {
		if claim.Fact.ID == e.Fact.ID {
			claim.Status = api.ClaimReview
			s.claims[target] = claim
		}
	}
}

// claim notes a write to a target, which ends the claim that was on it.
func (s *State) claim(t Target, ref *api.FactRef) {
	delete(s.claims, t)
	if ref == nil {
		return
	}
	s.claims[t] = api.Claim{Fact: *ref, Item: t.Item, Form: t.Form, Field: t.Field, Status: api.ClaimValid}
	if !slices.Contains(s.cited[t], ref.ID) {
		s.cited[t] = append(s.cited[t], ref.ID)
	}
}

func (s *State) claimOn(t Target) *api.Claim {
	if claim, ok := s.claims[t]; ok {
		return &claim
	}
	return nil
}

// indexOf returns the place of a fact, or -1.
func (s *State) indexOf(id string) int {
	n, err := strconv.Atoi(strings.TrimPrefix(id, factPrefix))
	if err != nil || n < 1 || n > len(s.facts) || id != factPrefix+strconv.Itoa(n) {
		return -1
	}
	return n - 1
}

func (s *State) getFact(ref api.FactRef) (api.Fact, error) {
	i := s.indexOf(ref.ID)
	switch {
	case i < 0 && len(s.facts) == 0:
		return api.Fact{}, invalid("there is no fact %.40q, nor any other; record one, with no id", ref.ID)
	case i < 0:
		return api.Fact{}, invalid("there is no fact %.40q; the ids run from f1 to f%d, and a new fact needs none", ref.ID, len(s.facts))
	case ref.Revision == 0:
		return s.facts[i].latest(), nil
	case ref.Revision < 0 || ref.Revision > s.facts[i].latest().Revision:
		return api.Fact{}, invalid("the fact %s has no revision %d; its latest is %d", ref.ID, ref.Revision, s.facts[i].latest().Revision)
	}
	return s.facts[i].revisions[ref.Revision-1], nil
}

// current returns the revision that is named, if it is the latest.
func (s *State) current(ref api.FactRef) (api.Fact, error) {
	f, err := s.getFact(api.FactRef{ID: ref.ID})
	if err == nil && f.Revision != ref.Revision {
		err = refuse(api.CodeConflict, "the fact %s is at revision %d, not %d; read it again, and if it still serves, name revision %[2]d", f.ID, f.Revision, ref.Revision)
	}
	return f, err
}

func (s *State) listFacts(q api.FactQuery) (api.FactPage, error) {
	page := api.FactPage{Facts: []api.Fact{}, Claims: []api.Claim{}}
	after := s.indexOf(q.After)
	if q.After != "" && after < 0 {
		return page, invalid("%.40q is not the id of a fact; to go on, give the next of the last page", q.After)
	}
	search := strings.ToLower(q.Search)
	for _, f := range s.facts[after+1:] {
		if !strings.Contains(strings.ToLower(f.latest().Text), search) {
			continue
		}
		if len(page.Facts) == factPage {
			page.Next = page.Facts[factPage-1].ID
			break
		}
		page.Facts = append(page.Facts, f.latest())
	}
	for _, claim := range s.sortedClaims() {
		if slices.ContainsFunc(page.Facts, func(f api.Fact) bool { return f.ID == claim.Fact.ID }) {
			page.Claims = append(page.Claims, claim)
		}
	}
	return page, nil
}

func (s *State) sortedClaims() []api.Claim {
	var all []api.Claim
	for _, claim := range s.claims {
		all = append(all, claim)
	}
	slices.SortFunc(all, func(a, b api.Claim) int {
		return cmp.Or(cmp.Compare(a.Form, b.Form), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Item, b.Item))
	})
	return all
}

func (s *State) recordFact(c Call, r api.FactRecord) (*Entry, error) {
	f := api.Fact{
		ID: factPrefix + strconv.Itoa(len(s.facts)+1), Revision: 1, Text: r.Text, Value: r.Value, Source: r.Source,
		By: c.By, Verified: r.Verified || r.Attestation != nil, Attestation: r.Attestation,
	}
	switch {
	case !s.declared.Facts:
		return nil, refuse(api.CodeDenied, "the agent does not declare facts; turn them on in its guidance")
	case f.Verified && !c.trusted():
		return nil, errUntrusted
	case strings.TrimSpace(r.Text) == "":
		return nil, invalid("a fact needs a text; say in a sentence what was learnt")
	case len(r.Value) > maxValueBytes:
		return nil, refuse(api.CodeLimit, "a fact's value is at most %d KiB", maxValueBytes>>10)
	case r.ID == "" && r.Revision != 0:
		return nil, invalid("a revision needs the id of the fact that is corrected; give that too, or for a new fact neither")
	case r.ID != "":
		earlier, err := s.current(api.FactRef{ID: r.ID, Revision: r.Revision})
		if err != nil {
			return nil, err
		}
		f.ID, f.Revision = earlier.ID, earlier.Revision+1
	}
	return &Entry{Fact: &f}, cmp.Or(checkText("the text", r.Text), checkText("the source", r.Source), checkAttestation(r.Attestation))
}

var errUntrusted = &api.Error{Code: api.CodeDenied, Message: "only plugin code or an API caller can verify a fact; record it as it was told"}

func (s *State) verifyFact(c Call, r api.FactVerification) (*Entry, error) {
	if !c.trusted() {
		return nil, errUntrusted
	}
	f, err := s.current(api.FactRef{ID: r.ID, Revision: r.Revision})
	f.Revision, f.By, f.Verified, f.Attestation = f.Revision+1, c.By, true, cmp.Or(r.Attestation, f.Attestation)
	return &Entry{Fact: &f}, cmp.Or(err, checkAttestation(r.Attestation))
}

func checkAttestation(a *api.Attestation) error {
	switch {
	case a == nil:
	case !attested(a.Kind):
		return invalid("an attestation is of an action, an outcome or an approval, not of %.40q", a.Kind)
	case a.Kind == api.EvidenceApproval && a.Actor == "":
		return invalid("an approval needs its actor; say who gave it")
	case max(len(a.Actor), len(a.Subject)) > maxNameBytes:
		return refuse(api.CodeLimit, "an actor or a subject is at most %d bytes", maxNameBytes)
	}
	return nil
}

func attested(kind api.EvidenceKind) bool {
	return kind == api.EvidenceAction || kind == api.EvidenceOutcome || kind == api.EvidenceApproval
}

// gated reports whether a rule binds the model too, and not only the preparer.
func gated(rule *api.EvidenceRule) bool { return rule != nil && attested(rule.Kind) }

// usedUp keeps one approval or one payment from serving two copies of a form.
func (s *State) usedUp(t Target, rule *api.EvidenceRule, id string) bool {
	return gated(rule) && slices.Contains(s.spent[t], id)
}

// checkEvidence holds the fact that a write cites, if any, against its target's rule.
// The model may settle information by itself: that is how the user confirms it.
func (s *State) checkEvidence(c Call, rule *api.EvidenceRule, ref *api.FactRef) error {
	bound := c.By.Kind == api.ByPreparer || !c.trusted() && gated(rule)
	if ref == nil && bound {
		return refuse(api.CodeDenied, "it needs %s; cite such a fact by its id and revision, or leave this open until there is one", needs(rule))
	}
	if ref == nil {
		return nil
	}
	f, err := s.current(*ref)
	if err == nil && bound && !satisfies(f, rule) {
		err = refuse(api.CodeDenied, "it needs %s, which %s is not; cite another, or leave this open until there is one", needs(rule), f.ID)
	}
	return err
}

func satisfies(f api.Fact, rule *api.EvidenceRule) bool {
	a := f.Attestation
	switch {
	case rule == nil:
		return false
	case rule.Kind == api.EvidenceInformation:
		return f.Verified || rule.AllowUnverified
	case a == nil || a.Kind != rule.Kind || !a.Success || rule.Subject != "" && a.Subject != rule.Subject:
		return false
	}
	return rule.Kind != api.EvidenceApproval || slices.Contains(rule.Actors, a.Actor)
}

func needs(rule *api.EvidenceRule) string {
	subject := ""
	if rule.Subject != "" {
		subject = " " + strconv.Quote(rule.Subject)
	}
	switch {
	case rule.Kind == api.EvidenceApproval:
		return "a fact that attests the approval" + subject + " by " + strings.Join(rule.Actors, " or ")
	case attested(rule.Kind):
		return "a fact that attests the success of the " + string(rule.Kind) + subject
	case rule.AllowUnverified:
		return "a fact"
	}
	return "a verified fact"
}
