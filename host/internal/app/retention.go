package app

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/wait"
)

// pruneInterval is how often retention is applied.
const pruneInterval = 5 * time.Second

func (s *Service) prune(ctx context.Context, log *slog.Logger) {
	keep := s.Config.Retention
	for keep.MaxAge > 0 || keep.MaxSizeMiB > 0 {
		deleted, err := s.Store.Prune(ctx, keep.MaxAge, int64(keep.MaxSizeMiB)<<20)
		if deleted > 0 {
			err = cmp.Or(err, s.sweepWorkspaces(ctx))
		}
		if err != nil && ctx.Err() == nil {
			log.Error("cannot apply retention", "error", err)
		}
		if deleted > 0 {
			log.Info("retention deleted conversations", "count", deleted)
		}
		if !wait.For(ctx, pruneInterval) {
			return
		}
	}
}

// DeleteConversation stops a conversation's runs, and erases it.
func (s *Service) DeleteConversation(ctx context.Context, id string) error {
	if err := s.checkNotDelegated(ctx, id); err != nil {
		return err
	}
	unfinished, err := s.Store.Runs(ctx, store.RunQuery{ConversationID: id, Unfinished: true, Limit: 10_000})
	for i := 0; i < len(unfinished) && err == nil; i++ {
		err = s.Engine.Cancel(ctx, unfinished[i].ID)
	}
	if err != nil {
		return err
	}
	if err := s.Store.DeleteConversation(ctx, id); err != nil {
		return err
	}
	return s.sweepWorkspaces(ctx)
}

// checkNotDelegated keeps a subagent's conversation while its root is not over. A
// parent that missed its subagent's run would start it again, effects and all.
func (s *Service) checkNotDelegated(ctx context.Context, id string) error {
	runs, err := s.Store.Runs(ctx, store.RunQuery{ConversationID: id, Limit: 1})
	if err != nil || len(runs) == 0 || runs[0].ParentRunID == "" {
		return err
	}
	root, err := s.Store.Run(ctx, runs[0].RootRunID)
	if err != nil || root.Status.Final() {
		return err
	}
	return &run.ConflictError{Message: fmt.Sprintf("the conversation is that of a subagent of run %s, which is not over; cancel that run, or delete conversation %q", root.ID, root.ConversationID)}
}
