package main

import (
	"context"
	"errors"

	"foundry/sdk"
)

func init() {
	sdk.Register(
		sdk.NewTool("count", "Add one to a scope's counter.", count),
		sdk.NewTool("count_read_only", "Try to count from a read-only call.", count, sdk.ReadOnly()),
		sdk.NewTool("swap", "Write a key if it is at a version.", swap),
	)
}

func increment(n *int) error {
	*n++
	return nil
}

func count(ctx context.Context, in struct {
	Scope string `json:"scope" enum:"conversation,instance,plugin"`
}) (int, error) {
	return sdk.Update(ctx, sdk.State(in.Scope), "count", increment)
}

func swap(ctx context.Context, in struct {
	Version int64 `json:"version"`
}) (string, error) {
	err := sdk.ConversationState.CompareAndSet(ctx, "swapped", true, in.Version)
	if errors.Is(err, sdk.ErrConflict) {
		return "conflict", nil
	}
	return "stored", err
}
