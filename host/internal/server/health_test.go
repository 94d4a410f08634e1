package server_test

func init() {
	routeCases["GET /health/live"] = routeCase{"", true, "/health/live", "", 200}
}
