package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"foundry/sdk"
)

func init() {
	sdk.Register(sdk.Webhook{Name: "relay", Route: relay}, sdk.Delivery{Name: "brief", Prepare: brief})
}

// relay takes the body for the route, so that a test can have the plugin choose anything.
func relay(ctx context.Context, req sdk.WebhookRequest) (route sdk.WebhookRoute, err error) {
	switch req.Body {
	case "headers":
		return sdk.WebhookRoute{Message: fmt.Sprint(req.Headers)}, nil
	case "log":
		sdk.Log(ctx, sdk.LevelWarn, "routing "+req.Headers["x-note"])
		return route, nil
	case "write":
		return sdk.WebhookRoute{Message: fmt.Sprint(sdk.PluginState.Set(ctx, "key", 1))}, nil
	}
	err = json.Unmarshal([]byte(req.Body), &route)
	return route, err
}

func brief(_ context.Context, p sdk.DeliveryPayload) (sdk.DeliveryPlan, error) {
	var run struct{ Output string }
	if err := json.Unmarshal(p.Data, &run); err != nil || strings.Contains(run.Output, "fail") {
		return sdk.DeliveryPlan{}, errors.New("cannot put this briefly: " + run.Output)
	}
	return sdk.DeliveryPlan{Skip: strings.Contains(run.Output, "skip"), Body: map[string]string{"text": run.Output}, Projection: map[string]int{"bytes": len(run.Output)}}, nil
}
