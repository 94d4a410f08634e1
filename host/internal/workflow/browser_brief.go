package workflow

import (
	"fmt"
	"slices"
	"strings"

	"foundry/scripting/browser"
)

// briefObservation is an observation for a model to read, and not for a script to search.
type briefObservation struct {
	browser.Observation
	// Elements are those that have no line of their own in the text.
	Elements []string `json:"elements"`
}

// briefly says each name once: an element that is a line of the text is marked there.
func briefly(o browser.Observation) briefObservation {
	brief := briefObservation{Observation: o, Elements: []string{}}
	lines, next := strings.Split(o.Text, "\n"), 0
	named := map[string]int{}
	for _, line := range lines {
		named[line]++
	}
	for _, e := range o.Elements {
		// Of two lines that are the same, either may be the element's.
		if at := slices.Index(lines[next:], e.Name); at >= 0 && e.Name != "" && named[e.Name] == 1 {
			lines[next+at] = elementLine(e)
			next += at + 1
		} else {
			brief.Elements = append(brief.Elements, elementLine(e))
		}
	}
	brief.Text = strings.Join(lines, "\n")
	return brief
}

func elementLine(e browser.Element) string {
	parts := []string{e.Ref, e.Role}
	for _, field := range [][2]string{
		{"type", e.Type}, {"value", e.Value}, {"options", strings.Join(e.Options, "|")}, {"min", e.Min}, {"max", e.Max}, {"hint", e.Hint}, {"near", e.Near},
	} {
		if strings.ContainsAny(field[1], " \t\n]") {
			parts = append(parts, fmt.Sprintf("%s=%q", field[0], field[1]))
		} else if field[1] != "" {
			parts = append(parts, field[0]+"="+field[1])
		}
	}
	is := func(state *bool, value bool) bool { return state != nil && *state == value }
	for _, state := range []struct {
		name  string
		holds bool
	}{
		{"checked", is(e.Checked, true)}, {"expanded", is(e.Expanded, true)}, {"collapsed", is(e.Expanded, false)}, {"selected", e.Selected},
		{"multiple", e.Multiple}, {"disabled", e.Disabled}, {"readonly", e.ReadOnly}, {"scrollable", e.Scrollable},
	} {
		if state.holds {
			parts = append(parts, state.name)
		}
	}
	return strings.TrimSpace("[" + strings.Join(parts, " ") + "] " + e.Name)
}
