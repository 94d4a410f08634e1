// Shop is a plugin for the inspector's tests. Its tools use each kind of host call.
package main

import (
	"context"
	"encoding/json"
	"fmt"

	"foundry/sdk"
)

var address = sdk.Setting{Name: "api", Description: "The address of the shop's API."}

func init() {
	sdk.Register(
		sdk.Info{Name: "shop", Version: "1.4.0", Description: "Looks up, tracks and refunds orders."},
		address, warranty,
		sdk.Net{Rule: "GET carrier.invalid", Reason: "to track parcels"},
		sdk.NewTool("lookup_order", "Look up an order.", lookup),
		sdk.NewTool("track_parcel", "Ask the carrier where a parcel is.", track, sdk.ReadOnly()),
		sdk.NewTool("refund", "Refund an order in full.", refund, sdk.NeedsApproval()),
		sdk.NewTool("echo", "Repeat a text.", echo, sdk.ReadOnly()),
	)
}

type order struct {
	ID string `json:"id" jsonschema:"the order's id, such as A-1001"`
}

func lookup(ctx context.Context, in order) (json.RawMessage, error) {
	if _, err := sdk.ConversationState.Get(ctx, "order/"+in.ID, nil); err != nil {
		return nil, err
	}
	sdk.Log(ctx, sdk.LevelInfo, "not cached, so asking the shop")
	res, err := sdk.Fetch(ctx, sdk.Request{URL: address.Get(ctx) + "/orders/" + in.ID})
	if err != nil {
		return nil, err
	}
	return res.Body, sdk.ConversationState.Set(ctx, "order/"+in.ID, json.RawMessage(res.Body))
}

// track is never granted its host, so it is refused before any name is looked up.
func track(ctx context.Context, in order) (string, error) {
	_, err := sdk.Fetch(ctx, sdk.Request{URL: "https://carrier.invalid/parcels/" + in.ID})
	return "", err
}

func refund(ctx context.Context, in struct {
	ID     string `json:"id" jsonschema:"the order to refund"`
	Reason string `json:"reason,omitempty" enum:"damaged,late,unwanted"`
	Ticket int64  `json:"ticket,omitempty" jsonschema:"the number of the complaint"`
}) (string, error) {
	return fmt.Sprintf("Refunded order %s under ticket %d.", in.ID, in.Ticket), sdk.Emit(ctx, "refunded", in)
}

func echo(_ context.Context, in struct {
	Text string `json:"text"`
}) (string, error) {
	return in.Text, nil
}

func main() {}
