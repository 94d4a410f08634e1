package run

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"foundry/host/internal/loop"
	"foundry/sdk/api"
)

const (
	readResultTool = "foundry_read_result"
	// resultIDLength is how much of a stored result's hash the model is given.
	resultIDLength = 12
	// matchContext is how much is shown on each side of a match.
	matchContext = 200
)

// resultReader is offered once a conversation holds a result that was cut.
var resultReader = newBuiltin(api.Tool{
	Name: readResultTool, ReadOnly: true,
	Description: "Read or search the rest of a tool result that was cut.",
	InputSchema: json.RawMessage(`{"type":"object","properties":{` +
		`"id":{"type":"string","description":"the id that the cut result gave"},` +
		`"offset":{"type":"integer","minimum":0,"description":"the byte to start from"},` +
		`"pattern":{"type":"string","maxLength":1000,"description":"a regular expression; lists its matches instead of reading on"}},` +
		`"required":["id"],"additionalProperties":false}`),
})

// resultLimit is how much of a result the model is shown. A result that filled
// the window could not be compacted away.
func (w *worker) resultLimit() int {
	limit := w.limits.MaxResultBytes
	if len(w.models) == 0 {
		return limit
	}
	for _, window := range []int{w.model().Window, w.Checkpoint.Window} {
		if window > 0 {
			limit = min(limit, max(window, 1000)) // a quarter of it, at four bytes to a token
		}
	}
	return limit
}

// fit stores a result whose text is over the limit, and leaves its start in its place.
func (w *worker) fit(result loop.Result) loop.Result {
	text, limit := api.PlainText(result.Content), w.resultLimit()
	if len(text) <= limit || w.Setup.Call != nil {
		return result
	}
	result.Whole = w.journal.record(RecordBlob, []byte(text))
	images := slices.DeleteFunc(result.Content, func(c api.Content) bool { return c.Type != api.ContentImage })
	result.Content = append(api.Text(pageOf(text, result.Whole[:resultIDLength], 0, limit)), images...)
	return result
}

func pageOf(text, id string, offset, limit int) string {
	start, end := runeStart(text, offset), runeStart(text, offset+limit)
	if end == len(text) {
		return text[start:]
	}
	return fmt.Sprintf("%s\n[Cut: this is bytes %d to %d of %d. For more, call %s with id %q and an offset or a pattern.]",
		text[start:end], start, end, len(text), readResultTool, id)
}

// runeStart returns the last place at or before i where the text can be cut.
func runeStart(text string, i int) int {
	for i = max(0, min(i, len(text))); i > 0 && i < len(text) && !utf8.RuneStart(text[i]); {
		i--
	}
	return i
}

func (w *worker) hasCutResult() bool {
	return slices.ContainsFunc(w.history, func(m loop.Message) bool { return m.Whole != "" })
}

// readStored answers the result reader. It reaches only this conversation's results.
func (w *worker) readStored(ctx context.Context, input json.RawMessage) (string, error) {
	var in struct {
		ID, Pattern string
		Offset      float64
	}
	if err := json.Unmarshal(input, &in); err != nil {
		return "", err
	}
	i := slices.IndexFunc(w.history, func(m loop.Message) bool { return m.Whole != "" && m.Whole[:resultIDLength] == in.ID })
	if i < 0 {
		return "", fmt.Errorf("no cut result has the id %.40q; it is at the end of that result", in.ID)
	}
	body, err := w.store.Record(ctx, w.history[i].Whole)
	if err != nil {
		return "", err
	}
	if in.Offset >= float64(len(body)) {
		return "", fmt.Errorf("the result has only %d bytes", len(body))
	}
	if in.Pattern == "" {
		return pageOf(string(body), in.ID, int(in.Offset), w.resultLimit()), nil
	}
	pattern, err := regexp.Compile("(?m)" + in.Pattern)
	if err != nil {
		return "", err
	}
	return search(string(body), pattern, int(in.Offset), w.resultLimit()), nil
}

// search lists matches with their offsets, each within its line as far as that is short.
func search(text string, pattern *regexp.Regexp, offset, limit int) string {
	var b strings.Builder
	for offset < len(text) {
		match := pattern.FindStringIndex(text[offset:])
		if match == nil {
			break
		}
		at := offset + match[0]
		if b.Len() >= limit {
			fmt.Fprintf(&b, "[More matches follow, from offset %d.]", at)
			break
		}
		start, end := runeStart(text, at-matchContext), runeStart(text, at+matchContext)
		start += strings.LastIndexByte(text[start:max(start, at)], '\n') + 1
		if n := strings.IndexByte(text[at:end], '\n'); n >= 0 {
			end = at + n
		}
		fmt.Fprintf(&b, "offset %d: %s\n", start, text[start:end])
		offset = max(end, at+1)
	}
	return cmp.Or(b.String(), "Nothing matches.")
}
