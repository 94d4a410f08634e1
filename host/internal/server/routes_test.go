package server_test

import (
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
)

// fixture maps placeholders to the ids of things that belong to the owner "first".
type fixture map[string]string

// newFixture makes a run that has one decision standing, and waits for another.
func newFixture(s *site) fixture {
	s.t.Helper()
	instance := s.post("/api/instances", object{"agent": "default", "owner": "first"}).is(201).at("id")
	run := s.start("call pay\ncall ship", "instanceId", instance)
	standing := s.decide(s.pending(run), "allow_always").is(200)
	return fixture{
		"$instance": instance, "$run": run.at("id"), "$conversation": run.at("conversationId"),
		"$standing": standing.at("id"), "$approval": s.pending(run).at("id"),
		"$call": standing.at("callId"), "$record": s.get("/api/events?category=model&runId=" + run.at("id")).at("events.0.data.record"),
		"$spare":    s.post("/api/instances", object{"agent": "default", "owner": "first", "plugins": []string{"desk"}}).is(201).at("id"),
		"$schedule": s.post("/api/schedules", object{"instanceId": instance, "message": "Hi.", "after": "1d"}).is(201).at("id"),
		"$token":    s.post("/api/tokens", object{"name": "of-" + instance, "roles": []string{"read"}}).is(201).at("id"),
	}
}

func (f fixture) fill(text string) string {
	for name, id := range f {
		text = strings.ReplaceAll(text, name, id)
	}
	return text
}

func (f fixture) send(c client, route string, tc routeCase) reply {
	method, _, _ := strings.Cut(route, " ")
	if tc.body == "" {
		return c.do(method+" "+f.fill(tc.path), nil)
	}
	return c.do(method+" "+f.fill(tc.path), f.fill(tc.body))
}

// operations returns the OpenAPI document's, by method and path.
func operations(s *site) map[string]doc {
	var paths map[string]map[string]json.RawMessage
	check(s.t, json.Unmarshal([]byte(s.get("/api/openapi.json").at("paths")), &paths))
	all := map[string]doc{}
	for path, methods := range paths {
		for method, op := range methods {
			all[strings.ToUpper(method)+" "+path] = doc{s.t, string(op)}
		}
	}
	return all
}

func TestEveryRouteHasACaseThatItsDocumentAgreesWith(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	ops := operations(s)
	for route, op := range ops {
		tc, ok := routeCases[route]
		if !ok {
			t.Errorf("%s is not tested; add to routecases_test.go a line such as\n\t%q: {ROLE, MAY OWNERS USE IT, PATH, BODY, STATUS},\nand to newFixture whatever it acts on", route, route)
			continue
		}
		equal(t, route+" role", op.at("x-role"), tc.role)
		equal(t, route+" owners", op.at("x-owners") != "false", tc.owners)
		equal(t, route+" takes a body", op.at("requestBody") != "", tc.body != "")
		contains(t, op.at("responses.default"), "schemas/Failure")
	}
	for route := range routeCases {
		if ops[route].text == "" {
			t.Errorf("%s is not in the OpenAPI document; take it out of routeCases", route)
		}
	}
	document := s.get("/api/openapi.json")
	for _, ref := range strings.Split(document.text, `"#/components/schemas/`)[1:] {
		if name, _, _ := strings.Cut(ref, `"`); document.at("components.schemas."+name) == "" {
			t.Errorf("the document refers to the schema %s, which it lacks", name)
		}
	}
}

func TestEveryRouteWithEachRoleAndTwoOwners(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk)
	roles := map[string]client{}
	for _, role := range []string{"read", "run", "approve", "admin"} {
		roles[role] = s.named(role, role)
	}
	first, second := s.owner("first"), s.owner("second")
	shared, missing := newFixture(s), fixture{}
	for name := range shared {
		missing[name] = "no_such_" + name[1:]
	}

	for _, route := range slices.Sorted(maps.Keys(routeCases)) {
		tc := routeCases[route]
		expect := func(who string, c client, allowed bool, refusal int) {
			f, want := shared, refusal
			if allowed {
				if want = tc.status; !strings.HasPrefix(route, "GET ") {
					f = newFixture(s)
				}
			}
			if r := f.send(c, route, tc); r.status != want {
				t.Errorf("as %s: want %d from %s", who, want, r)
			} else {
				r.is(want)
			}
		}
		expect("nobody", s.as(""), tc.role == "", 401)
		expect("a stranger", s.as("fdy_NEVERMADE"), tc.role == "", 401)
		for role, c := range roles {
			expect(role, c, slices.Contains([]string{"", "read", role}, tc.role) || role == "admin", 403)
		}
		expect("the owner", first, tc.owners, 403)

		theirs, nobodys := shared.send(second, route, tc), missing.send(second, route, tc)
		lacks(t, theirs.text, slices.Collect(maps.Values(shared))...)
		switch {
		case !tc.owners:
			theirs.is(403)
		case !strings.Contains(tc.path+tc.body, "$"):
			theirs.is(tc.status)
		case theirs.status != nobodys.status || theirs.sub("error").text != nobodys.sub("error").text:
			t.Errorf("another owner can tell what exists:\n%s\n%s", theirs, nobodys)
		case !strings.Contains(tc.path, "=$"):
			theirs.is(404)
		}
	}
	// No refused request has had an effect.
	s.get(shared.fill("/api/runs/$run")).has("status", "waiting")
	s.get(shared.fill("/api/approvals/$approval")).has("status", "pending")
	s.get(shared.fill("/api/conversations/$conversation")).has("title", "call pay call ship")
}

func TestBadBodiesGetAShortErrorOnEveryRoute(t *testing.T) {
	t.Parallel()
	s := newSite(t, withDesk)
	f := newFixture(s)
	huge := strings.Repeat(" ", 33<<20)
	for route, tc := range routeCases {
		if tc.body == "" {
			continue
		}
		method, _, _ := strings.Cut(route, " ")
		line, good := method+" "+f.fill(tc.path), f.fill(tc.body)
		and := func(field string) string { return strings.TrimSuffix(good, "}") + "," + field + "}" }
		key, _, _ := strings.Cut(good[1:], ":")
		for name, body := range map[string]string{
			"empty": "", "null": "null", "a list": "[]", "not JSON": "hello", "cut short": good[:len(good)-1], "followed by more": good + "}",
			"not UTF-8":        and("\"x\":\"\xff\""),
			"of a wrong type":  and(key + `:{"a":[1e999]}`),
			"with odd lists":   and(`"plugins":[{},{}],"roles":[[],[]],"messages":[7]`),
			"nested":           and(`"context":` + strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100)),
			"only brackets":    strings.Repeat("[", 200_000),
			"of many values":   and(`"context":{"a":[` + strings.Repeat("0,", 250_000) + "0]}"),
			"with a long name": `{"` + strings.Repeat("k", 100_000) + `":1}`,
		} {
			if r := s.do(line, body); r.status < 400 || r.status > 499 {
				t.Errorf("a body that is %s: want a 4xx from %s", name, r)
			} else {
				r.is(r.status)
			}
		}
		s.with("Content-Type", "text/plain").do(line, good).is(415)
		// The client waits to be asked for the body, and so sees the refusal and not a broken pipe.
		s.with("Expect", "100-continue").do(line, huge).is(413)
	}
	equal(t, "runs", len(s.get("/api/runs").each("runs", "id")), 1)

	unsized := io.MultiReader(strings.NewReader(huge[:300<<10]))
	s.post("/api/tokens", unsized).is(413)
}

func TestUnknownRoutesAndBadQueries(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.do("GET /api/nothing", nil).is(404)
	s.as("").do("GET /api/nothing", nil).is(401)
	equal(t, "Allow", s.do("DELETE /api/runs", nil).is(405).header.Get("Allow"), "GET, POST")
	for _, path := range []string{
		"/api/runs?limit=0", "/api/runs?limit=1001", "/api/runs?status=odd", "/api/runs?cursor=odd", "/api/approvals?cursor=odd",
		"/api/conversations?cursor=odd", "/api/events?after=-1", "/api/events?after=soon", "/api/events?limit=0",
	} {
		s.do("GET "+path, nil).is(422)
	}
	s.dial("after=soon").closesWith(4422)
}
