package guidance

import (
	"context"
	"encoding/json"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

// RecordStamp is the kind of the record of a [Stamp], which a run makes at each of its writes.
const RecordStamp = "guidance.stamp"

// Stamp is the time and the randomness that went into a write. It is a stored format.
type Stamp struct {
	// After is the position of the entry before the write, and Through that of its last.
	After   int       `json:"after"`
	Through int       `json:"through"`
	At      time.Time `json:"at"`
	Nonce   string    `json:"nonce"`
}

// Reading is entries that a worker found and had not written.
type Reading struct {
	// Step is as in [ReadRecord].
	Step    int               `json:"operation"`
	After   int               `json:"after"`
	Entries []json.RawMessage `json:"entries"`
}

// Past is all that came to one worker's guidance from outside. It is a stored format.
type Past struct {
	Read  []Reading `json:"read,omitempty"`
	Wrote []Stamp   `json:"wrote,omitempty"`
}

// commit makes a write, and records the stamp of the decision behind it.
func (k *keeper) commit(ctx context.Context, w *Write) error {
	k.stamp.After, k.stamp.Through = w.After, w.After+len(w.Entries)
	k.rt.Record(RecordStamp, event.Marshal(k.stamp))
	return k.rt.Commit(ctx, w)
}

// Replaying returns the source as [Guide.Plugin] does, with the past in place of the
// log, the clock and randomness. The guide then serves one worker.
func (g *Guide) Replaying(past Past) *run.Plugin {
	p := g.Plugin()
	live := p.Keep
	p.Keep = func(rt run.Runtime) run.Keeper {
		k := live(rt).(*keeper)
		g.Log, k.past = pastLog{k}, past
		return k
	}
	return p
}

// nextStamp returns the stamp for a decision on the book as it stands.
func (k *keeper) nextStamp(fresh Stamp) Stamp {
	k.stamp = fresh
	for _, s := range k.past.Wrote {
		if s.After == len(k.book.History()) {
			k.stamp = s
		}
	}
	return k.stamp
}

type pastLog struct{ k *keeper }

func (l pastLog) GuidanceEntries(_ context.Context, _ Space, after int) (entries []json.RawMessage, _ error) {
	for _, r := range l.k.past.Read {
		if r.Step <= l.k.step && r.After == after+len(entries) {
			entries = append(entries, r.Entries...)
		}
	}
	return entries, nil
}

func (pastLog) HasConversation(context.Context, string) (bool, error) { return true, nil }
