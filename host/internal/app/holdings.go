package app

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

const (
	// reconcileInterval is how soon a server closes what it no longer holds, and frees a
	// conversation whose browser or sandbox has closed by itself.
	reconcileInterval = time.Second
	// sweepInterval is how soon a node removes a deleted conversation's files, if it missed the word.
	sweepInterval = time.Minute
	// topicDeleted tells every node that conversations have been deleted.
	topicDeleted = "deleted"
)

// Arrive implements [run.Landlord].
func (a *App) Arrive(ctx context.Context, conversationID string, commit func(run.Holding) error) (run.Resources, error) {
	return a.Workflows.Arrive(ctx, conversationID, commit)
}

// enrol makes the service account for its browsers and sandboxes, and take on the files
// that an earlier node left in its data folder.
func (s *Service) enrol(ctx context.Context) error {
	s.Workflows.Enrol(s.Store, s.Node)
	if folder := s.Workflows.FolderID(); folder != "" && s.Node != "" && !s.apiOnly() {
		return s.Store.Inherit(ctx, folder, s.Node)
	}
	return nil
}

// homeOf returns the node that must take a conversation's next run, or "" if any may.
func (a *App) homeOf(ctx context.Context, conversationID string) (string, error) {
	homes, err := a.Store.Homes(ctx, conversationID)
	if err != nil || len(homes) == 0 {
		return "", err
	}
	nodes, err := a.Store.Nodes(ctx)
	for _, home := range homes {
		if slices.ContainsFunc(nodes, func(n store.Node) bool { return n.ID == home && n.Works }) {
			return home, nil
		}
	}
	return "", err
}

// BrowserNode returns the other live node that has a browser open for a conversation or its subagents.
func (a *App) BrowserNode(ctx context.Context, conversationID string) (_ store.Node, ok bool, _ error) {
	if a.Node == "" {
		return store.Node{}, false, nil
	}
	holdings, err := a.Store.Holdings(ctx, conversationID)
	if err != nil {
		return store.Node{}, false, err
	}
	nodes, err := a.Store.Nodes(ctx)
	for _, n := range nodes {
		if n.ID != a.Node && slices.ContainsFunc(holdings, func(h run.Holding) bool { return h.Has.Browser && h.Node == n.ID }) {
			return n, true, nil
		}
	}
	return store.Node{}, false, err
}

// tendHoldings keeps what is open and on disk here in step with what other processes do, until the context ends.
func (s *Service) tendHoldings(ctx context.Context, log *slog.Logger) {
	deleted := make(chan struct{}, 1)
	defer s.Store.Listen(topicDeleted, func(node string) {
		if node != s.Node {
			select {
			case deleted <- struct{}{}:
			default:
			}
		}
	})()
	ticker := time.NewTicker(reconcileInterval)
	defer ticker.Stop()
	var swept time.Time
	for failing := false; ; {
		evicted, err := s.Workflows.Reconcile(ctx)
		if err == nil && s.Node != "" && (evicted || time.Since(swept) > sweepInterval) {
			swept, err = time.Now(), s.sweepHere(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			log.Error("cannot check on browsers, sandboxes and workspaces", "error", err)
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-deleted:
			swept = time.Time{}
		case <-ctx.Done():
			return
		}
	}
}

// sweepWorkspaces removes the browsers, sandboxes and files of conversations that have
// been deleted: at once here, and soon on every other node.
func (a *App) sweepWorkspaces(ctx context.Context) error {
	if a.Node != "" {
		_ = a.Store.Broadcast(ctx, topicDeleted, a.Node) // each also sweeps of its own accord
	}
	return a.sweepHere(ctx)
}

func (a *App) sweepHere(ctx context.Context) error {
	return a.Workflows.Sweep(ctx, func(id string) error {
		_, err := a.Store.Conversation(ctx, id)
		return err
	})
}
