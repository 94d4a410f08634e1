package longtest

import (
	"os"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/testenv"
)

// researcher plays all three agents of the example.
func researcher(req request) turn {
	results := said(req, "tool")
	switch isReader := slices.Contains(req.Tools, "search_notes"); {
	case isReader && results == "":
		return turn{Calls: round{{Name: "search_notes", Arguments: encode(map[string]string{"words": said(req, "user")})}}}
	case isReader:
		_, id, _ := strings.Cut(results, `"id":"`)
		return turn{Text: `{"findings":[{"claim":"So it says.","note":"` + id[:min(2, len(id))] + `"}]}`}
	case results == "":
		return turn{Text: "I will ask both.", Calls: round{tell("advocate", "lease"), tell("skeptic", "winter")}}
	}
	sides := strings.NewReplacer(`{"findings":`, "", "]}", "]", "\n", `,"against":`).Replace(results)
	return turn{Text: "```json\n" + `{"answer":"Keep both.","confidence":"low","for":` + sides + "}\n```"}
}

func TestResearchExampleDelegatesUnderOneBudgetAndPrintsAReport(t *testing.T) {
	t.Parallel()
	config, err := os.ReadFile("../../../examples/research/foundry.toml")
	if err != nil {
		t.Fatal(err)
	}
	p := newProject(t, researcher, setup{})
	p.write("research.wasm", string(testenv.GoPlugin(t, "foundry/examples/research")))
	p.write("foundry.toml", strings.Replace(string(config), `source = "."`, `source = "research.wasm"`, 1)+modelTable("default", p.model))

	p.run("run", "-p", "Replace the van.").exits(0, "advocate: ", "skeptic: ").
		answers(`{"answer":"Keep both.","confidence":"low","for":[{"claim":"So it says.","note":"N5"}],"against":[{"claim":"So it says.","note":"N4"}]}`)
	p.run("run", "-p", "Replace the van.", "--budget", "turns=5").overspends("turns")
	equal(t, "the requests of both runs", len(p.model.Requests()), 6+5)
}
