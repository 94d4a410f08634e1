package mcp_test

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"testing"

	"foundry/host/internal/mcp"
	"foundry/host/internal/mcp/mcptest"
	"foundry/sdk/api"
)

func TestTheHostsOwnToolsAreServedWhateverTheirSchemas(t *testing.T) {
	t.Parallel()
	var offer mcp.Offer
	for name, schema := range map[string]string{
		"strict":  `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`,
		"absent":  ``,
		"untyped": `{"properties":{"any":true}}`,
		"odd":     `{"type":"object","properties":{"a":{"type":"array","x-mcp-header":"not a header"}}}`,
	} {
		offer.Tools = append(offer.Tools, mcp.Tool{
			Tool: api.Tool{Name: name, InputSchema: json.RawMessage(schema)},
			Answer: func(_ context.Context, input json.RawMessage) ([]api.Content, error) {
				return api.Text("got " + string(input)), nil
			},
		})
	}
	web := httptest.NewServer(offer)
	t.Cleanup(web.Close)
	client := mcptest.OverHTTP(t, web.URL, "", nil)

	contains(t, client.Tools(), "absent foundry_wait odd strict untyped")
	contains(t, client.Call(t.Context(), "strict", `{"n":9007199254740993}`), `got {"n":9007199254740993}`)
	contains(t, client.Call(t.Context(), "strict", `{"n":"one"}`), "error: the arguments do not fit")
	contains(t, client.Call(t.Context(), "absent", `null`), "got {}")
	contains(t, client.Call(t.Context(), "absent", `[1]`), "error: The arguments must be a JSON object")
}
