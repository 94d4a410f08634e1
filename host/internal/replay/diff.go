package replay

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"foundry/host/internal/event"
	"foundry/sdk/api"
)

// Divergence is the first point at which a replay differs from its recording.
type Divergence struct {
	Step  int    `json:"step"`
	Title string `json:"title" doc:"What the recorded step is."`
	Agent string `json:"agent"`
	In    string `json:"in" enum:"prompt,tools,messages,context,input,request,result,outcome,step"`
	Diff  string `json:"diff" doc:"A unified diff, from what was recorded to what was replayed."`
}

// What a [Divergence] is in.
const (
	InPrompt   = "prompt"
	InTools    = "tools"
	InMessages = "messages"
	InContext  = "context"
	InInput    = "input"   // of a plugin's call
	InRequest  = "request" // of a plugin to the host
	InResult   = "result"
	InOutcome  = "outcome" // of the run
	InStep     = "step"    // the run does something else altogether
)

func (d *Divergence) Error() string {
	differs := "the " + d.In + " differs"
	switch d.In {
	case InTools, InMessages:
		differs = "the " + d.In + " differ"
	case InRequest:
		differs = "a request to the host differs"
	case InStep:
		differs = "the run does something else"
	}
	return fmt.Sprintf("at step %d, %s, %s", d.Step, d.Title, differs)
}

// Limits on a diff.
const (
	maxDiffLines = 200
	// maxCompared bounds the lines that are compared, after those that begin both sides.
	maxCompared = 2000
	wrapWidth   = 100
)

func diff(recorded, replayed any) string {
	a, b := wrap(render(recorded)), wrap(render(replayed))
	shared := 0
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	part := func(lines []string) string {
		lines = lines[max(0, shared-udiff.DefaultContextLines):]
		return strings.Join(lines[:min(len(lines), maxCompared)], "\n") + "\n"
	}
	var lines []string
	for line := range strings.Lines(udiff.Unified("recorded", "replayed", part(a), part(b))) {
		// Its numbers would be of lines that no file has.
		if strings.HasPrefix(line, "@@") {
			line = "@@\n"
		}
		if lines = append(lines, line); len(lines) == maxDiffLines {
			lines = append(lines, "[The rest is left out.]\n")
			break
		}
	}
	return strings.Join(lines, "")
}

// render returns text as it is, and the rest as JSON whose strings have their lines.
func render(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case *Body:
		return render(*v)
	case Body:
		if utf8.Valid(v) && !strings.HasPrefix(string(v), "{") {
			return string(v)
		}
	}
	return strings.NewReplacer(`\\`, `\\`, `\n`, "\\n\n").Replace(string(layOut(nil, event.Marshal(value), 0)))
}

// wrap splits a text into lines, and long ones at their sentences, so that a changed
// word does not move the breaks after it.
func wrap(text string) (lines []string) {
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) <= wrapWidth+20 {
			lines = append(lines, line)
			continue
		}
		for sentence := range strings.SplitAfterSeq(line, ". ") {
			for len(sentence) > 2*wrapWidth {
				at := wrapWidth + strings.IndexAny(sentence[wrapWidth:2*wrapWidth], " ,") + 1
				for at < len(sentence) && !utf8.RuneStart(sentence[at]) {
					at++
				}
				lines, sentence = append(lines, sentence[:at]), sentence[at:]
			}
			lines = append(lines, sentence)
		}
	}
	return lines
}

// gist is enough of a step to tell it from another of its kind.
func gist(s *Step) string {
	switch {
	case s.Call != nil:
		return render(s.Call.Input)
	case s.Subagent != nil:
		return api.PlainText(s.Subagent.Setup.Content)
	case s.End != nil:
		return strings.TrimSpace(fmt.Sprintf("%s\n%s%s", s.End.Status, s.End.Output, s.End.Error))
	}
	return ""
}
