package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/host/internal/run"
	"foundry/host/internal/terminal"
	"foundry/sdk/api"
)

// WaitTool is the name of the tool that every client is offered.
const WaitTool = "foundry_wait"

const (
	// decisionPatience is how long that tool waits for a decision. Clients give a call a minute.
	decisionPatience = 30 * time.Second
	progressInterval = 10 * time.Second
)

var waitTool = api.Tool{
	Name: WaitTool, ReadOnly: true,
	Description: "Get the result of an earlier call that had to wait for a person's approval.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{"runId":{"type":"string","maxLength":128,"description":"the run that the earlier call named"}},"required":["runId"]}`),
}

func (o Offer) wait(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	var in struct{ RunID string }
	if err := Decode(waitTool.InputSchema, req.Params.Arguments, &in); err != nil {
		return nil, err
	}
	if _, err := o.resume(ctx, req); err != nil {
		return nil, err
	}
	return o.follow(ctx, req, in.RunID, decisionPatience)
}

// follow waits for a run's result. It puts an approval to the client's user if it can,
// and else gives others a while to decide before it reports that the run waits.
func (o Offer) follow(ctx context.Context, req *sdk.CallToolRequest, runID string, patience time.Duration) (*sdk.CallToolResult, error) {
	defer reportProgress(ctx, req, runID)()
	for {
		outcome, err := o.Runs.Await(ctx, runID, "")
		if err != nil {
			return nil, err
		}
		pending := outcome.Pending
		switch {
		case pending == nil:
			return conclude(outcome), nil
		case !o.Runs.MayDecide() || !canElicit(req):
			if !o.decidedWithin(ctx, *pending, patience) {
				return o.stillWaiting(*pending), nil
			}
			continue
		case req.ProtocolVersion() > handshakeVersion:
			// The client asks its user, and repeats the call with the answer.
			return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{pending.ID: question(*pending)}, RequestState: runID + " " + pending.ID}, nil
		}
		answer, err := req.Session.Elicit(ctx, question(*pending))
		if err != nil {
			return o.stillWaiting(*pending), nil // the client could not ask, so another must decide
		}
		if err := o.decide(ctx, pending.ID, answer); err != nil {
			return nil, err
		}
	}
}

func (o Offer) decidedWithin(ctx context.Context, a run.Approval, patience time.Duration) bool {
	if patience == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := o.Runs.Await(ctx, a.RunID, a.ID)
	return err == nil
}

// resume takes the answer that comes with a repeated call, and returns that call's
// run. For a call that is not a repeat it returns "".
func (o Offer) resume(ctx context.Context, req *sdk.CallToolRequest) (runID string, err error) {
	runID, approvalID, _ := strings.Cut(req.Params.RequestState, " ")
	if answer, ok := req.Params.InputResponses[approvalID].(*sdk.ElicitResult); ok && runID != "" {
		err = o.decide(ctx, approvalID, answer)
	}
	return runID, err
}

func (o Offer) decide(ctx context.Context, approvalID string, answer *sdk.ElicitResult) error {
	if !o.Runs.MayDecide() {
		return errors.New("this client may not decide on approvals")
	}
	verdict := run.Deny
	if answer.Action == "accept" && answer.Content["allow"] == true {
		verdict = run.AllowOnce
	}
	err := o.Runs.Decide(ctx, approvalID, verdict)
	if _, lost := errors.AsType[*run.ConflictError](err); lost {
		return nil // the first decision wins
	}
	return err
}

func canElicit(req *sdk.CallToolRequest) bool {
	can := req.ClientCapabilities()
	return can != nil && can.Elicitation != nil && (can.Elicitation.Form != nil || can.Elicitation.URL == nil)
}

// question shows the whole input, since that is what is approved. It has a field to
// set, since a form with none is one that a client may accept by itself.
func question(a run.Approval) *sdk.ElicitParams {
	return &sdk.ElicitParams{
		Mode:            "form",
		Message:         terminal.Text(fmt.Sprintf("%s (plugin %s) needs approval. %s\n", a.Tool, a.Plugin, a.Why)) + terminal.JSON(a.Input),
		RequestedSchema: json.RawMessage(`{"type":"object","properties":{"allow":{"type":"boolean","title":"Allow it"}},"required":["allow"]}`),
	}
}

func (o Offer) stillWaiting(a run.Approval) *sdk.CallToolResult {
	return failure(fmt.Sprintf("%s needs a person's approval, and waits for it. %s Do not repeat the call: once that is decided, get its result from %s with runId %q.",
		a.Tool, o.Runs.HowToApprove(a), WaitTool, a.RunID))
}

func conclude(outcome Outcome) *sdk.CallToolResult {
	r := outcome.Run
	result := writeResult(outcome.Content)
	switch r.Status {
	case run.Cancelled:
		result = failure(fmt.Sprintf("Run %s was cancelled.", r.ID))
	case run.Failed:
		result = failure(r.Error)
	}
	result.Meta = sdk.Meta{"foundry/runId": r.ID}
	return result
}

// reportProgress keeps a client that asked for progress from timing out, until the returned function is called.
func reportProgress(ctx context.Context, req *sdk.CallToolRequest, runID string) (stop func()) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	done := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for n := 1.0; ; n++ {
			select {
			case <-time.After(progressInterval):
				_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Progress: n, Message: "Run " + runID + " is under way."})
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		reporting.Wait()
	}
}
