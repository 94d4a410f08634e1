package store

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// TopicStop has the id of each run that is asked to stop.
const TopicStop = "stop"

// maxMessageBytes is within what PostgreSQL's NOTIFY takes.
const maxMessageBytes = 7900

// message is a hint to the other nodes. A topic is one word.
type message struct{ topic, payload string }

func (m message) String() string { return m.topic + " " + m.payload }

type listener struct {
	topic string
	hear  func(payload string)
}

type listeners struct {
	mu  sync.Mutex
	all []*listener
}

func (l *listeners) tell(m message) {
	l.mu.Lock()
	all := l.all
	l.mu.Unlock()
	for _, one := range all {
		if one.topic == m.topic {
			one.hear(m.payload)
		}
	}
}

// Listen calls hear, which must not block or use the store, with what is broadcast on a topic.
// What is sent while the database is out of reach is lost, so there must be polling behind it.
func (s *Store) Listen(topic string, hear func(payload string)) (stop func()) {
	l, one := &s.listeners, &listener{topic, hear}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, one)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.all = slices.DeleteFunc(slices.Clone(l.all), func(other *listener) bool { return other == one })
	}
}

// Broadcast tells the listeners of every node, and of this one. On SQLite it reaches only this process.
func (s *Store) Broadcast(ctx context.Context, topic, payload string) error {
	if len(escapeText(message{topic, payload}.String())) > maxMessageBytes {
		return fmt.Errorf("a message between nodes has at most %d bytes", maxMessageBytes)
	}
	return s.update(ctx, func(t *tx) error {
		t.broadcast(topic, payload)
		return nil
	})
}

// broadcast sends a message if, and when, the write is committed.
func (t *tx) broadcast(topic, payload string) {
	t.messages = append(t.messages, message{topic, payload})
}
