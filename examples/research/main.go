// Research is an example agent. It puts a question to two subagents, who read the
// same notes from opposite sides, and weighs what they find in a structured report.
package main

import "foundry/sdk"

type report struct {
	Answer     string    `json:"answer" jsonschema:"the answer, in a sentence or two"`
	Confidence string    `json:"confidence" enum:"low,medium,high"`
	For        []finding `json:"for"`
	Against    []finding `json:"against"`
}

type finding struct {
	Claim string `json:"claim"`
	Note  string `json:"note" jsonschema:"the id of the note that shows it"`
}

type evidence struct {
	Findings []finding `json:"findings"`
}

// reader is a subagent that takes one side. Its notes stay in its own conversation,
// and only its checked findings reach the agent above.
func reader(name, side string) sdk.Agent {
	return sdk.Agent{
		Name:        name,
		Description: "Searches the notes for evidence " + side + " a proposal.",
		Prompt:      "Search the notes for evidence " + side + " the proposal. Report only what a note says.",
		Tools:       []sdk.Tool{searchTool},
		Output:      sdk.SchemaOf[evidence](),
		MaxTurns:    8,
	}
}

func init() {
	sdk.Register(
		sdk.Info{Name: "research", Description: "An example agent that delegates, and returns a structured report."},
		sdk.Agent{
			Name:        "research",
			Description: "Weighs a proposal against a bakery's notes.",
			Prompt:      "Give the proposal to the advocate and the skeptic in one turn, so that they work side by side. Then weigh their findings.",
			Subagents:   []sdk.Agent{reader("advocate", "for"), reader("skeptic", "against")},
			Output:      sdk.SchemaOf[report](),
		},
	)
}

func main() {}
