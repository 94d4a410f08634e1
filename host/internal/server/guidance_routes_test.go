package server_test

// The fixture's agent has no guidance, so a caller who is let in gets 409 from all but
// the summary. guidance_test.go makes the same requests of an agent that has some.
func init() {
	const route, path = " /api/conversations/{id}/guidance", "/api/conversations/$conversation/guidance"
	routeCases["GET"+route] = routeCase{"read", true, path, "", 200}
	routeCases["GET"+route+"/history"] = routeCase{"read", false, path + "/history", "", 409}
	routeCases["GET"+route+"/goals"] = routeCase{"read", true, path + "/goals", "", 409}
	routeCases["PATCH"+route+"/goals"] = routeCase{"admin", false, path + "/goals", `{"version":1,"items":[{"key":"a","status":"done"}]}`, 409}
	routeCases["PUT"+route+"/goals"] = routeCase{"admin", false, path + "/goals", `{"version":1,"reason":"New rules.","goals":[]}`, 409}
	routeCases["GET"+route+"/facts"] = routeCase{"read", true, path + "/facts", "", 409}
	routeCases["GET"+route+"/facts/{fact}"] = routeCase{"read", true, path + "/facts/f1", "", 409}
	routeCases["POST"+route+"/facts"] = routeCase{"approve", false, path + "/facts", `{"text":"It rained."}`, 409}
	routeCases["POST"+route+"/facts/{fact}/verify"] = routeCase{"approve", false, path + "/facts/f1/verify", `{"revision":1}`, 409}
	routeCases["GET"+route+"/forms/{form}"] = routeCase{"read", true, path + "/forms/claim", "", 409}
	routeCases["POST"+route+"/effects/{key}/retry"] = routeCase{"admin", false, path + "/effects/key/retry", "", 409}
}
