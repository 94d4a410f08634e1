package browsertest

import (
	"fmt"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/model/modeltest"
)

// scripter is a model that answers anything by running one script, and then repeats its result.
func scripter(tool, code string) func(modeltest.Request) modeltest.Turn {
	return func(req modeltest.Request) modeltest.Turn {
		for _, m := range req.Messages {
			if m.Role == "tool" {
				return modeltest.Turn{Text: "Result: " + m.Text}
			}
		}
		return call(tool, string(event.Marshal(object{"code": code})))
	}
}

func TestAScriptIsShownAsCodeWithItsCallsUnderIt(t *testing.T) {
	const script = `// Refund what has been delivered.` + "\u202e" + `
const order = tools.lookup_order({ id: "A-1001" })
if (order.status === "delivered") {
  tools.refund({ id: order.id, ticket: 4711 })
}
tools.track_parcel({ id: order.id })`
	s := newSite(t, scripter("execute_tools", script), `
[agents.batch]
prompt = "Work in batches."
plugins = ["shop"]
execute_tools = true
approve = ["execute_tools"]
`)
	axe := axeSource(t)
	p := s.open("/chat/batch")
	p.say("Settle order A-1001.")
	p.see(".approval .line:nth-child(2)", `const order = tools.lookup_order({ id: "A-1001" })`)
	p.see(".approval .line mark", `\u202e`)
	p.see(".tool-call summary", `\u202e`)
	p.audit(axe, "script-approval")
	p.click(".approval:has(.script) button", "Allow once")
	p.see(".approval pre", `"ticket": 4711`)
	p.click(".approval button", "Allow once")
	p.see(".tool-call .status", "failed")
	p.click(".tool-call summary", "execute_tools")
	p.see(".tool-call .at-fault", "track_parcel")

	p.click(".tool-call a", "waterfall")
	p.see(".detail .at-fault", "track_parcel")
	for level, rows := range map[int][]string{2: {"lookup_order", "refund allowed", `refund{"id"`, "track_parcel"}, 3: {"state.get", "→ 200", "shop.refunded", "refused"}} {
		for _, row := range rows {
			p.see(fmt.Sprintf(".row[aria-level='%d']", level), row)
		}
	}
	p.audit(axe, "script-run")
}
