package server_test

func init() {
	routeCases["POST /api/mcp"] = routeCase{"read", true, "/api/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, 200}
}
