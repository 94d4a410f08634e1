package main

import (
	"context"
	"fmt"
	"strings"

	"foundry/sdk"
)

type order struct {
	ID     string `json:"id"`
	Item   string `json:"item"`
	Total  string `json:"total"`
	Status string `json:"status"`
}

var orders = map[string]order{
	"A-1001": {"A-1001", "Trail backpack", "$89.00", "delivered"},
	"A-1002": {"A-1002", "Camping stove", "$54.50", "shipped"},
	"A-1003": {"A-1003", "Wool socks", "$12.00", "processing"},
}

var (
	lookupTool = sdk.NewTool("lookup_order", "Look up an order.", lookup, sdk.ReadOnly())
	refundTool = sdk.NewTool("refund", "Refund an order in full.", refund, sdk.Idempotent())
)

// refundPrefix begins the key of each refund. The sample shop lives in the
// conversation's state, so that every conversation starts with fresh orders.
const refundPrefix = "refund/"

type lookupInput struct {
	ID string `json:"id" jsonschema:"the order's id, such as A-1001"`
}

func lookup(ctx context.Context, in lookupInput) (order, error) {
	found, ok := orders[in.ID]
	if !ok {
		return order{}, fmt.Errorf("there is no order %q; ids look like A-1001", in.ID)
	}
	version, err := sdk.ConversationState.Get(ctx, refundPrefix+in.ID, nil)
	if version > 0 {
		found.Status = "refunded"
	}
	return found, err
}

type refundInput struct {
	ID     string `json:"id" jsonschema:"the order to refund"`
	Reason string `json:"reason,omitempty" enum:"damaged,late,unwanted"`
}

func refund(ctx context.Context, in refundInput) (string, error) {
	found, err := lookup(ctx, lookupInput{in.ID})
	if err != nil {
		return "", err
	}
	// The id of the call that made the refund tells a repeat of that call, after
	// a crash, from a second refund.
	call := sdk.RunOf(ctx).CallID
	_, err = sdk.Update(ctx, sdk.ConversationState, refundPrefix+in.ID, func(madeBy *string) error {
		if *madeBy != "" && *madeBy != call {
			return fmt.Errorf("order %s has already been refunded", in.ID)
		}
		*madeBy = call
		return nil
	})
	if err != nil {
		return "", err
	}
	if err := sdk.Emit(ctx, "refunded", in); err != nil {
		return "", err
	}
	return fmt.Sprintf("Refunded %s for order %s.", found.Total, in.ID), nil
}

func refundsSoFar(ctx context.Context, _ sdk.ContextRequest) (string, error) {
	var ids []string
	for entry, err := range sdk.ConversationState.List(ctx, refundPrefix) {
		if err != nil {
			return "", err
		}
		ids = append(ids, strings.TrimPrefix(entry.Key, refundPrefix))
	}
	if len(ids) == 0 {
		return "No order has been refunded in this conversation.", nil
	}
	return "Refunded in this conversation: " + strings.Join(ids, ", ") + ".", nil
}
