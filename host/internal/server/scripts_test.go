package server_test

// A screenshot and a hand-off need a browser, so package workflow's tests have the
// requests that succeed. These are enough to tell who may make them.
func init() {
	routeCases["GET /api/runs/{id}/images/{record}"] = routeCase{"read", true, "/api/runs/$run/images/$record", "", 404}
	routeCases["GET /api/approvals/{id}/view"] = routeCase{"approve", false, "/api/approvals/$approval/view", "", 409}
	routeCases["POST /api/approvals/{id}/view"] = routeCase{"approve", false, "/api/approvals/$approval/view", `{"type":"text","text":"a"}`, 409}
}
