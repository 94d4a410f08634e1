// Package rules decides every operation on goals, facts and forms. The host and
// package sdktest both run it, so a new project's copy of the SDK has it too.
//
// The state is a fold over an append-only history. An entry holds what was decided
// and not what was asked, so an old history reads the same under a new manifest.
//
// It does no I/O, reads no clock, and imports only the standard library and sdk/api.
package rules

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"foundry/sdk/api"
)

// Limits on one history, and on what goes into it.
const (
	maxEntries      = 20_000
	maxHistoryBytes = 32 << 20
	maxRequestBytes = 256 << 10
	maxTextBytes    = 4 << 10
	maxValueBytes   = 16 << 10
	maxNameBytes    = 256
)

// The operations that only the host makes.
const (
	OpStart   api.Op = "goals.start"
	OpSettle  api.Op = "hook.settle"
	OpRetry   api.Op = "hook.retry"
	OpPrepare api.Op = "prepare"
)

// Entry is one change. It is a stored format.
type Entry struct {
	// Position counts the entries of a history, from 1.
	Position int        `json:"position"`
	Op       api.Op     `json:"op"`
	By       api.Author `json:"by"`
	// Conversation is where the change was made, and so where its hooks are called.
	Conversation string `json:"conversationId"`
	Reason       string `json:"reason,omitempty"`
	// Digest tells a repeat of an operation from a reuse of its id.
	OperationID string `json:"operationId,omitempty"`
	Digest      string `json:"digest,omitempty"`
	// Bytes is what the change counts for against the history's limit.
	Bytes int `json:"bytes,omitempty"`

	Program string           `json:"program,omitempty"`
	Goals   []api.Goal       `json:"goals,omitempty"`
	Items   []api.ItemUpdate `json:"items,omitempty"`
	Fact    *api.Fact        `json:"fact,omitempty"`
	Form    *FormChange      `json:"form,omitempty"`
	Settled *Settlement      `json:"settled,omitempty"`
	// Retried is the key of a failed effect that is owed again.
	Retried  string    `json:"retried,omitempty"`
	Prepared *Prepared `json:"prepared,omitempty"`
	Triggers []Trigger `json:"triggers,omitempty"`
}

// Validator returns what is wrong with a value under a JSON Schema, in words for a model.
type Validator func(schema, value json.RawMessage) error

// State is the guidance of one conversation or instance. An operation that succeeds
// adds to its history, and one that fails changes nothing. It is not safe for concurrent use.
type State struct {
	declared *api.Guidance
	validate Validator

	history []*Entry
	bytes   int
	// operations holds the entries that have an operation id.
	operations map[operation]*Entry

	goals      goals
	facts      []*fact
	forms      map[string]*form
	claims     map[Target]api.Claim
	cited      map[Target][]string // the ids of the facts that have been claimed for it
	spent      map[Target][]string // those that were claimed for it in earlier rounds of its form
	considered map[Target]int      // the position up to which the preparer has seen the facts

	met             map[hookID]string
	pending, failed []*effect
	hidden          map[string]bool
}

type operation struct {
	kind     api.AuthorKind
	name, id string
}

// New returns an empty state under a declaration that [Check] has passed.
func New(declared *api.Guidance, validate Validator) *State {
	return &State{
		declared: declared, validate: validate,
		operations: map[operation]*Entry{}, goals: goals{progress: map[string]api.ItemUpdate{}}, forms: map[string]*form{},
		claims: map[Target]api.Claim{}, cited: map[Target][]string{}, spent: map[Target][]string{}, considered: map[Target]int{},
		met: map[hookID]string{}, hidden: map[string]bool{},
	}
}

// History returns the entries so far, which must not be changed.
func (s *State) History() []*Entry { return s.history }

// Apply adds the next entry of a stored history.
func (s *State) Apply(e *Entry) {
	s.applyChange(e)
	for _, t := range e.Triggers {
		s.applyTrigger(e, t)
	}
	s.takeInputs()
}

// Rewind forgets all but the first n entries, as when the rest could not be stored.
func (s *State) Rewind(n int) {
	kept := s.history[:n]
	*s = *New(s.declared, s.validate)
	for _, e := range kept {
		s.Apply(e)
	}
}

func (s *State) applyChange(e *Entry) {
	s.history, s.bytes = append(s.history, e), s.bytes+e.Bytes
	if e.OperationID != "" {
		s.operations[operation{e.By.Kind, e.By.Name, e.OperationID}] = e
	}
	s.applyGoals(e)
	s.applyFact(e)
	s.applyForm(e)
	s.applySettlement(e)
	s.applyPreparation(e)
}

// Call is the circumstances of an operation.
type Call struct {
	By           api.Author
	Conversation string
	// Nonce is random and fresh. The keys of effects are made from it.
	Nonce string
	// Cause is the key of the effect whose hook makes the call, if one does.
	Cause string
	// Parts are those that assembly has kept. They bind the model and the preparer.
	Parts []string
}

func (c Call) trusted() bool { return c.By.Kind != api.ByModel && c.By.Kind != api.ByPreparer }

// commit applies an entry that has been checked, and adds what follows from it.
func (s *State) commit(c Call, e *Entry) {
	e.Position, e.By, e.Conversation = len(s.history)+1, c.By, c.Conversation
	depth := s.depthOf(c.Cause)
	s.applyChange(e)
	r := raising{State: s, call: c, entry: e, depth: depth + 1}
	if e.Goals != nil || e.Items != nil {
		r.goalHooks()
	}
	if e.Form != nil {
		r.formHooks()
	}
	s.takeInputs()
}

// Writes reports whether an operation changes anything, and whether it is one on guidance at all.
func Writes(op api.Op) (writes, known bool) {
	switch op {
	case api.OpGoalsGet, api.OpFactsList, api.OpFactsGet, api.OpFormsGet:
		return false, true
	case api.OpGoalsUpdate, api.OpGoalsRevise, api.OpFactsRecord, api.OpFactsVerify, api.OpFormsUpdate:
		return true, true
	}
	return false, false
}

// Do answers an operation of the plugin interface. Its error is an *[api.Error].
func (s *State) Do(c Call, op api.Op, request json.RawMessage) (any, error) {
	switch op {
	case api.OpGoalsGet:
		return s.Goals(), nil
	case api.OpFactsList:
		return read(request, s.listFacts)
	case api.OpFactsGet:
		return read(request, s.getFact)
	case api.OpFormsGet:
		return read(request, func(r api.FormUpdate) (api.FormState, error) { return s.getForm(c, r.Form) })
	case api.OpGoalsUpdate:
		return write(s, c, op, request, s.updateGoals)
	case api.OpGoalsRevise:
		return write(s, c, op, request, s.reviseGoals)
	case api.OpFactsRecord:
		return write(s, c, op, request, s.recordFact)
	case api.OpFactsVerify:
		return write(s, c, op, request, s.verifyFact)
	case api.OpFormsUpdate:
		return write(s, c, op, request, s.updateForm)
	}
	return nil, invalid("there is no operation %.40q on guidance", op)
}

func decode[R any](request json.RawMessage) (r R, err error) {
	if len(request) > maxRequestBytes {
		return r, refuse(api.CodeLimit, "a request is at most %d KiB; send less at a time", maxRequestBytes>>10)
	}
	if len(request) > 0 {
		if err := json.Unmarshal(request, &r); err != nil {
			return r, invalid("the request is malformed: %v", err)
		}
	}
	return r, nil
}

func read[R, Out any](request json.RawMessage, get func(R) (Out, error)) (any, error) {
	r, err := decode[R](request)
	if err != nil {
		return nil, err
	}
	return get(r)
}

// write commits what decide makes of a request, unless the request is a repeat.
func write[R any](s *State, c Call, op api.Op, request json.RawMessage, decide func(Call, R) (*Entry, error)) (any, error) {
	r, err := decode[R](request)
	if err != nil {
		return nil, err
	}
	named, _ := decode[struct{ OperationID string }](request)
	sum := digest(op, r)
	if earlier := s.operations[operation{c.By.Kind, c.By.Name, named.OperationID}]; earlier != nil {
		if earlier.Digest != sum {
			return nil, refuse(api.CodeConflict, "the operation id %.80q was used for a different request; use a new one", named.OperationID)
		}
		return s.outputOf(earlier), nil
	}
	if len(named.OperationID) > maxNameBytes {
		return nil, refuse(api.CodeLimit, "an operation id is at most %d bytes", maxNameBytes)
	}
	if err := s.checkRoom(); err != nil {
		return nil, err
	}
	e, err := decide(c, r)
	if err != nil {
		return nil, err
	}
	e.Op, e.Bytes = op, len(encode(e))
	if named.OperationID != "" {
		e.OperationID, e.Digest = named.OperationID, sum
	}
	s.commit(c, e)
	return s.outputOf(e), nil
}

func (s *State) checkRoom() error {
	if len(s.history) >= maxEntries || s.bytes >= maxHistoryBytes {
		return refuse(api.CodeLimit, "this guidance is full, at %d changes or %d MiB; go on in a new conversation or instance", maxEntries, maxHistoryBytes>>20)
	}
	if len(s.pending) >= maxPending {
		return refuse(api.CodeLimit, "nothing was changed, since %d hooks are waiting to be called; try again once they have been", len(s.pending))
	}
	return nil
}

// outputOf returns the revision of a fact that an entry made, or else how what it changed stands now.
func (s *State) outputOf(e *Entry) any {
	switch {
	case e.Fact != nil:
		return *e.Fact
	case e.Form != nil:
		return s.view(e.Form.Name).state()
	default:
		return s.Goals()
	}
}

func encode(v any) json.RawMessage {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // wire types, holding JSON that has been decoded
	return bytes.TrimSpace(buf.Bytes())
}

func digest(values ...any) string {
	sum := sha256.Sum256(encode(values))
	return hex.EncodeToString(sum[:12])
}

func refuse(code api.Code, format string, args ...any) error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error { return refuse(api.CodeInvalid, format, args...) }

func stale(subject string, current, named int64) error {
	return refuse(api.CodeConflict, "%s is at version %d, not %d, so nothing was changed; read it again, and if the change still holds, repeat it with version %[2]d", subject, current, named)
}

func checkText(name, text string) error {
	if len(text) > maxTextBytes {
		return refuse(api.CodeLimit, "%s is longer than %d KiB; shorten it", name, maxTextBytes>>10)
	}
	return nil
}
