package workflow

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"foundry/host/internal/grant"
)

// maxRefusals bounds the refusals that one scope remembers, and so lists.
const maxRefusals = 200

// reach is a scope's network, and what it was refused there. It is safe for concurrent use.
type reach struct {
	Network *grant.Network

	mu       sync.Mutex
	refusals []grant.Refusal
	listed   int
}

// note remembers the error if it is a refusal, and returns it.
func (r *reach) note(err error) error {
	refusal, ok := errors.AsType[*grant.Refusal](err)
	if !ok {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	same := func(old grant.Refusal) bool {
		return old.Allow == refusal.Allow && (old.Allow != "" || old.Target == refusal.Target)
	}
	if len(r.refusals) < maxRefusals && !slices.ContainsFunc(r.refusals, same) {
		r.refusals = append(r.refusals, *refusal)
	}
	return err
}

// unlisted returns each refusal once.
func (r *reach) unlisted() []grant.Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	fresh := r.refusals[r.listed:]
	r.listed = len(r.refusals)
	return fresh
}

// describeRefusals names what was blocked, and ends with what would allow it.
func describeRefusals(refusals []grant.Refusal, remedy func(net, secrets []string) string) string {
	var blocked, net, secrets []string
	for _, r := range refusals {
		switch {
		case r.Allow == "":
			blocked = append(blocked, fmt.Sprintf("%s (%s)", clip(r.Target, 200), r.Reason))
		case r.Kind == grant.KindSecret:
			blocked, secrets = append(blocked, "the secret "+r.Allow), append(secrets, r.Allow)
		default:
			blocked, net = append(blocked, clip(r.Target, 200)), append(net, r.Allow)
		}
	}
	text := "Blocked: " + strings.Join(blocked, ", ") + "."
	if len(net)+len(secrets) > 0 && remedy != nil {
		text += " To allow that, add " + remedy(net, secrets)
	}
	return text
}

// clip keeps the start of a text that is over the limit.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
