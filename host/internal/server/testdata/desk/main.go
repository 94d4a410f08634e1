// Desk is a plugin for the server's tests.
package main

import (
	"context"
	"fmt"

	"foundry/sdk"
)

var token = sdk.Secret{Name: "DESK_TOKEN", Hosts: []string{"api.example.com"}, Reason: "To sign in."}

type refundInput struct {
	Amount int `json:"amount"`
}

func init() {
	sdk.Register(
		token,
		sdk.NewTool("refund", "Refund an amount.", refund, sdk.NeedsApprovalIf(func(_ context.Context, in refundInput) bool {
			if in.Amount < 0 {
				panic("a negative amount")
			}
			return in.Amount > 100
		})),
		sdk.NewTool("close_account", "Close the account.", closeAccount, sdk.NeedsApproval(), sdk.AlwaysAsk()),
		sdk.NewTool("note", "Keep a note, emit it, and return the last.", note),
		sdk.NewTool("post", "Send a signed request.", post),
	)
}

func refund(_ context.Context, in refundInput) (string, error) {
	return fmt.Sprint("refunded ", in.Amount), nil
}

func closeAccount(context.Context, struct{}) (string, error) { return "closed", nil }

func note(ctx context.Context, in struct {
	Text string `json:"text"`
}) (string, error) {
	var last string
	if _, err := sdk.ConversationState.Get(ctx, "note", &last); err != nil {
		return "", err
	}
	if err := sdk.ConversationState.Set(ctx, "note", in.Text); err != nil {
		return "", err
	}
	return fmt.Sprintf("replaced %q", last), sdk.Emit(ctx, "noted", map[string]string{"record": in.Text})
}

func post(ctx context.Context, in struct {
	URL string `json:"url"`
}) (string, error) {
	res, err := sdk.Fetch(ctx, sdk.Request{
		Method: "POST", URL: in.URL, Body: []byte("one parcel"),
		Headers: map[string][]string{"Authorization": {"Bearer " + token.Get(ctx)}},
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d %s", res.Status, res.Body), nil
}

func main() {}
