package server_test

// routeCase is a request that succeeds, and who may make it. In its path and body,
// words such as $run stand for the ids of a [fixture].
type routeCase struct {
	// role is "" for a route that needs no token.
	role   string
	owners bool
	path   string
	body   string
	status int
}

// routeCases has a case for every operation of the OpenAPI document.
var routeCases = map[string]routeCase{
	"GET /health":           {"", true, "/health", "", 200},
	"GET /health/live":      {"", true, "/health/live", "", 200},
	"GET /api/openapi.json": {"read", true, "/api/openapi.json", "", 200},
	"GET /api/inspect":      {"read", false, "/api/inspect", "", 200},
	"GET /api/agents":       {"read", true, "/api/agents", "", 200},
	"GET /api/agents/{id}":  {"read", true, "/api/agents/default", "", 200},
	"GET /api/plugins":      {"read", false, "/api/plugins", "", 200},

	"GET /api/instances":                          {"read", true, "/api/instances?limit=1000", "", 200},
	"POST /api/instances":                         {"admin", false, "/api/instances", `{"agent":"default"}`, 201},
	"GET /api/instances/{id}":                     {"read", true, "/api/instances/$instance", "", 200},
	"PATCH /api/instances/{id}":                   {"admin", false, "/api/instances/$instance", `{"name":"new"}`, 200},
	"DELETE /api/instances/{id}":                  {"admin", false, "/api/instances/$spare", "", 204},
	"PUT /api/instances/{id}/plugins/{plugin}":    {"admin", false, "/api/instances/$instance/plugins/desk", "", 200},
	"DELETE /api/instances/{id}/plugins/{plugin}": {"admin", false, "/api/instances/$spare/plugins/desk", "", 200},

	"GET /api/conversations":               {"read", true, "/api/conversations", "", 200},
	"POST /api/conversations":              {"run", true, "/api/conversations", `{"instanceId":"$instance"}`, 201},
	"GET /api/conversations/{id}":          {"read", true, "/api/conversations/$conversation", "", 200},
	"PATCH /api/conversations/{id}":        {"run", true, "/api/conversations/$conversation", `{"title":"new"}`, 200},
	"DELETE /api/conversations/{id}":       {"run", true, "/api/conversations/$conversation", "", 204},
	"GET /api/conversations/{id}/messages": {"read", true, "/api/conversations/$conversation/messages", "", 200},
	"GET /api/conversations/{id}/export":   {"read", true, "/api/conversations/$conversation/export", "", 200},

	"POST /api/runs":             {"run", true, "/api/runs", `{"message":"Hi.","conversationId":"$conversation"}`, 202},
	"GET /api/runs":              {"read", true, "/api/runs", "", 200},
	"GET /api/runs/{id}":         {"read", true, "/api/runs/$run", "", 200},
	"POST /api/runs/{id}/cancel": {"run", true, "/api/runs/$run/cancel", "", 200},
	"POST /api/runs/{id}/steer":  {"run", true, "/api/runs/$run/steer", `{"message":"Hi."}`, 202},
	"GET /api/events":            {"read", true, "/api/events?runId=$run", "", 200},

	"GET /api/approvals":                  {"read", true, "/api/approvals?limit=1000", "", 200},
	"GET /api/approvals/{id}":             {"read", true, "/api/approvals/$approval", "", 200},
	"POST /api/approvals/{id}":            {"approve", false, "/api/approvals/$approval", `{"decision":"deny"}`, 200},
	"DELETE /api/approvals/{id}/standing": {"approve", false, "/api/approvals/$standing/standing", "", 204},

	"GET /api/me":                             {"read", true, "/api/me", "", 200},
	"GET /api/conversations/{id}/totals":      {"read", true, "/api/conversations/$conversation/totals", "", 200},
	"GET /api/runs/{id}/setup":                {"read", false, "/api/runs/$run/setup", "", 200},
	"GET /api/runs/{id}/requests/{record}":    {"read", false, "/api/runs/$run/requests/$record", "", 200},
	"GET /api/runs/{id}/calls/{callId}":       {"read", false, "/api/runs/$run/calls/$call", "", 200},
	"GET /api/runs/{id}/outline":              {"read", true, "/api/runs/$run/outline", "", 200},
	"GET /api/runs/{id}/events":               {"read", true, "/api/runs/$run/events?sequences=1", "", 200},
	"GET /api/conversations/{id}/screenshots": {"read", true, "/api/conversations/$conversation/screenshots", "", 200},
	"POST /api/calls":                         {"admin", false, "/api/calls", `{"plugin":"desk","tool":"refund","input":{"amount":1}}`, 202},

	"GET /api/tokens":         {"admin", false, "/api/tokens", "", 200},
	"POST /api/tokens":        {"admin", false, "/api/tokens", `{"name":"by-$token","roles":["read"]}`, 201},
	"DELETE /api/tokens/{id}": {"admin", false, "/api/tokens/$token", "", 204},
	"POST /api/owner-tokens":  {"run", false, "/api/owner-tokens", `{"owner":"third"}`, 201},
	"POST /api/tickets":       {"read", true, "/api/tickets", "", 201},

	"GET /v1/models":            {"read", true, "/v1/models", "", 200},
	"POST /v1/chat/completions": {"run", true, "/v1/chat/completions", `{"model":"$instance","messages":[{"role":"user","content":"Hi."}]}`, 200},

	// The fixture's config has no webhook and no delivery, so a caller who is let in gets 404
	// from the routes that name one. webhooks_test.go and deliveries_test.go have both.
	"GET /api/schedules":              {"read", true, "/api/schedules?limit=1000", "", 200},
	"POST /api/schedules":             {"run", true, "/api/schedules", `{"message":"Hi.","after":"1d","conversationId":"$conversation"}`, 201},
	"GET /api/schedules/{id}":         {"read", true, "/api/schedules/$schedule", "", 200},
	"PATCH /api/schedules/{id}":       {"run", true, "/api/schedules/$schedule", `{"paused":true}`, 200},
	"DELETE /api/schedules/{id}":      {"run", true, "/api/schedules/$schedule", "", 204},
	"POST /api/schedules/{id}/run":    {"run", true, "/api/schedules/$schedule/run", "", 202},
	"GET /api/webhooks":               {"read", false, "/api/webhooks", "", 200},
	"POST /api/webhooks/{name}":       {"", true, "/api/webhooks/none", "", 404},
	"GET /api/deliveries":             {"read", false, "/api/deliveries", "", 200},
	"POST /api/deliveries/{id}/retry": {"admin", false, "/api/deliveries/none/retry", "", 404},

	// The fixture's agent has no guidance, so a caller who is let in gets 409 from all but
	// the summary. guidance_test.go makes the same requests of an agent that has some.
	"GET /api/conversations/{id}/guidance":                      {"read", true, "/api/conversations/$conversation/guidance", "", 200},
	"GET /api/conversations/{id}/guidance/history":              {"read", false, "/api/conversations/$conversation/guidance/history", "", 409},
	"GET /api/conversations/{id}/guidance/goals":                {"read", true, "/api/conversations/$conversation/guidance/goals", "", 409},
	"PATCH /api/conversations/{id}/guidance/goals":              {"admin", false, "/api/conversations/$conversation/guidance/goals", `{"version":1,"items":[{"key":"a","status":"done"}]}`, 409},
	"PUT /api/conversations/{id}/guidance/goals":                {"admin", false, "/api/conversations/$conversation/guidance/goals", `{"version":1,"reason":"New rules.","goals":[]}`, 409},
	"GET /api/conversations/{id}/guidance/facts":                {"read", true, "/api/conversations/$conversation/guidance/facts", "", 409},
	"GET /api/conversations/{id}/guidance/facts/{fact}":         {"read", true, "/api/conversations/$conversation/guidance/facts/f1", "", 409},
	"POST /api/conversations/{id}/guidance/facts":               {"approve", false, "/api/conversations/$conversation/guidance/facts", `{"text":"It rained."}`, 409},
	"POST /api/conversations/{id}/guidance/facts/{fact}/verify": {"approve", false, "/api/conversations/$conversation/guidance/facts/f1/verify", `{"revision":1}`, 409},
	"GET /api/conversations/{id}/guidance/forms/{form}":         {"read", true, "/api/conversations/$conversation/guidance/forms/claim", "", 409},
	"POST /api/conversations/{id}/guidance/effects/{key}/retry": {"admin", false, "/api/conversations/$conversation/guidance/effects/key/retry", "", 409},

	"GET /api/runs/{id}/summary":                {"read", true, "/api/runs/$run/summary", "", 200},
	"GET /api/runs/{id}/trace":                  {"read", true, "/api/runs/$run/trace", "", 200},
	"GET /api/conversations/{id}/observability": {"read", true, "/api/conversations/$conversation/observability", "", 200},
	"GET /api/conversations/{id}/cues":          {"read", true, "/api/conversations/$conversation/cues", "", 200},
	"GET /api/compare":                          {"read", true, "/api/compare?left=$run&right=$run", "", 200},

	"POST /api/mcp": {"read", true, "/api/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, 200},

	"GET /api/runs/{id}/steps":     {"read", false, "/api/runs/$run/steps", "", 200},
	"GET /api/runs/{id}/recording": {"read", false, "/api/runs/$run/recording", "", 200},
	"POST /api/runs/{id}/replay":   {"read", false, "/api/runs/$run/replay", `{}`, 200},
	"POST /api/runs/{id}/fork":     {"run", false, "/api/runs/$run/fork", `{"step":1,"message":"Hi."}`, 202},

	// A screenshot and a hand-off need a browser, so package workflow's tests have the
	// requests that succeed. These are enough to tell who may make them.
	"GET /api/runs/{id}/images/{record}": {"read", true, "/api/runs/$run/images/$record", "", 404},
	"GET /api/approvals/{id}/view":       {"approve", false, "/api/approvals/$approval/view", "", 409},
	"POST /api/approvals/{id}/view":      {"approve", false, "/api/approvals/$approval/view", `{"type":"text","text":"a"}`, 409},

	"GET /api/metrics":       {"read", false, "/api/metrics", "", 200},
	"GET /api/events.ndjson": {"read", true, "/api/events.ndjson?runId=$run", "", 200},
}
