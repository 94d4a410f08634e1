package main_test

import (
	"bufio"
	"strings"
	"testing"
)

func TestDevReloadsOnSaveAndKeepsTheLastGoodBuild(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.copySupport()
	p.configure("[plugins.support]\nsource = 'support'\napprove = ['refund']")
	s := p.startServer("dev")
	lookUp := func() string {
		return s.expect(200, "POST /v1/chat/completions", `{"messages":[{"role":"user","content":"lookup_order id=A-1001"}]}`)
	}
	earlier := decode[struct{ ID string }](t, s.expect(202, "POST /api/runs", `{"message":"refund id=A-1001","context":{"plan":"pro"}}`))

	p.write("support/typo.go", "package main\n\nvar _ = undeclared\n")
	s.stderr.await("undeclared")
	contains(t, s.expect(200, "GET /api/plugins", ""), `"buildError"`, "typo.go:3:")
	contains(t, lookUp(), "$89.00")

	p.write("support/orders.go", strings.Replace(p.read("support/orders.go"), "$89.00", "$77.00", 1))
	p.write("support/typo.go", "package main\n")
	s.stderr.await("Reloaded support")
	lacks(t, s.expect(200, "GET /api/plugins", ""), `"buildError"`)
	contains(t, lookUp(), "$77.00")

	p.run("approve", earlier.ID).exits(0)
	events := s.open("GET /api/events?runId="+earlier.ID, "", "text/event-stream")
	defer events.Body.Close()
	for lines := bufio.NewScanner(events.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), `"run.completed"`) {
			contains(t, lines.Text(), "Refunded $89.00")
			return
		}
	}
	t.Error("the earlier run did not complete")
}
