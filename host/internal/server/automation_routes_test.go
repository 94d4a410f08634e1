package server_test

// The fixture's config has no webhook and no delivery, so a caller who is let in gets 404
// from the routes that name one. webhooks_test.go and deliveries_test.go have both.
func init() {
	routeCases["GET /api/schedules"] = routeCase{"read", true, "/api/schedules?limit=1000", "", 200}
	routeCases["POST /api/schedules"] = routeCase{"run", true, "/api/schedules", `{"message":"Hi.","after":"1d","conversationId":"$conversation"}`, 201}
	routeCases["GET /api/schedules/{id}"] = routeCase{"read", true, "/api/schedules/$schedule", "", 200}
	routeCases["PATCH /api/schedules/{id}"] = routeCase{"run", true, "/api/schedules/$schedule", `{"paused":true}`, 200}
	routeCases["DELETE /api/schedules/{id}"] = routeCase{"run", true, "/api/schedules/$schedule", "", 204}
	routeCases["POST /api/schedules/{id}/run"] = routeCase{"run", true, "/api/schedules/$schedule/run", "", 202}
	routeCases["GET /api/webhooks"] = routeCase{"read", false, "/api/webhooks", "", 200}
	routeCases["POST /api/webhooks/{name}"] = routeCase{"", true, "/api/webhooks/none", "", 404}
	routeCases["GET /api/deliveries"] = routeCase{"read", false, "/api/deliveries", "", 200}
	routeCases["POST /api/deliveries/{id}/retry"] = routeCase{"admin", false, "/api/deliveries/none/retry", "", 404}
}
