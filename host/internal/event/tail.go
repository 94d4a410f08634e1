package event

import (
	"context"
	"slices"
	"sort"
	"sync"

	"foundry/sdk/api"
)

// A [Tail] that has passed one of these bounds drops its older half.
const (
	tailEvents = 4096
	tailBytes  = 4 << 20
)

// Entry is an event that readers share, and so must not change.
type Entry struct {
	api.Event
	scope   Scope
	encode  sync.Once
	encoded []byte
}

// JSON returns the event's JSON, which is made once for all readers.
func (e *Entry) JSON() []byte {
	e.encode.Do(func() { e.encoded = Marshal(e.Event) })
	return e.encoded
}

func entriesOf(page Page) []*Entry {
	entries := make([]*Entry, len(page.Events))
	for i, e := range page.Events {
		entries[i] = &Entry{Event: e, scope: page.Scopes[i]}
	}
	return entries
}

// selects is the condition that the log applies in its own way.
func (q *Query) selects(e *Entry) bool {
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return is(q.RunID, e.RunID) && is(q.ConversationID, e.ConversationID) && is(q.RootRunID, e.scope.RootRunID) && is(q.Owner, e.scope.Owner) &&
		(len(q.Categories) == 0 || slices.Contains(q.Categories, e.Category))
}

// Tail keeps the newest events of a log in memory, so that a commit costs one query
// however many readers follow it. The first reader to find it out of date fills it.
type Tail struct {
	log Log

	mu sync.Mutex
	// entries are all the events after the cursor from, up to the cursor next.
	entries    []*Entry
	from, next int64
	bytes      int
	// changed closes when the log has more. It is nil when that is known already.
	changed <-chan struct{}
}

// NewTail returns the tail of a log. It reads nothing until it has a reader.
func NewTail(log Log) *Tail { return &Tail{log: log} }

// Reader returns a reader of the events that match q.
func (t *Tail) Reader(q Query) *Reader { return &Reader{tail: t, q: q} }

// since returns what follows a cursor, and is not ok if only the log can tell.
func (t *Tail) since(ctx context.Context, after int64) (entries []*Entry, next int64, more, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if after > t.next+tailEvents || after > t.next && t.next == 0 {
		t.restart(after)
	}
	if after >= t.from && t.stale() && t.fill(ctx) != nil {
		t.restart(0)
		return nil, 0, false, false
	}
	if after < t.from {
		return nil, 0, false, false
	}
	first := sort.Search(len(t.entries), func(i int) bool { return t.entries[i].Sequence > after })
	return t.entries[first:], max(after, t.next), t.changed == nil, true
}

func (t *Tail) restart(at int64) { t.entries, t.from, t.next, t.bytes, t.changed = nil, at, at, 0, nil }

func (t *Tail) stale() bool {
	select {
	case <-t.changed:
		return true
	default:
		return t.changed == nil
	}
}

func (t *Tail) fill(ctx context.Context) error {
	t.changed = t.log.Changed()
	// The page is for all the readers, so the one who fetches it may not call it off.
	page, err := t.log.Events(context.WithoutCancel(ctx), Query{After: t.next})
	if err != nil {
		return err
	}
	if page.More {
		t.changed = nil
	}
	if len(t.entries) > tailEvents || t.bytes > tailBytes {
		t.halve()
	}
	t.entries, t.next = append(t.entries, entriesOf(page)...), page.Next
	for _, e := range page.Events {
		t.bytes += len(e.Data)
	}
	return nil
}

// halve drops the oldest entries. It copies the rest, since readers hold slices of them.
func (t *Tail) halve() {
	kept := t.entries
	for ; len(kept) > tailEvents/2 || t.bytes > tailBytes/2; kept = kept[1:] {
		t.from, t.bytes = kept[0].Sequence, t.bytes-len(kept[0].Data)
	}
	t.entries = slices.Clone(kept)
}

// Reader is a cursor, for one goroutine. It reads the log until it has caught up, so
// it is never given what was erased before it came, and again when the tail has
// moved past it, so a slow one blocks nobody and loses nothing.
type Reader struct {
	tail *Tail
	q    Query
	live bool
}

// Next returns the events that have come since the last call, or if more is set the first of them.
func (r *Reader) Next(ctx context.Context) (entries []*Entry, more bool, err error) {
	if r.live {
		if all, next, more, ok := r.tail.since(ctx, r.q.After); ok {
			for _, e := range all {
				if r.q.selects(e) {
					entries = append(entries, e)
				}
			}
			r.q.After = next
			return entries, more, nil
		}
	}
	page, err := r.tail.log.Events(ctx, r.q)
	if err != nil {
		return nil, false, err
	}
	r.q.After, r.live = page.Next, !page.More
	return entriesOf(page), page.More, nil
}

// Wait passes over the next events, and returns once there have been any, or the
// context ends. If the log cannot be read, it returns at the next commit.
func (r *Reader) Wait(ctx context.Context) {
	for ctx.Err() == nil {
		changed := r.tail.log.Changed()
		entries, more, err := r.Next(ctx)
		if len(entries) > 0 {
			return
		}
		if !more {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		if err != nil {
			return
		}
	}
}
