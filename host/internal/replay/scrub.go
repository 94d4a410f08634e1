package replay

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

var errUnscrubbable = &run.ConflictError{Message: "an image or an attachment of the run holds the value of a secret, which cannot be taken out; record a run without it"}

// Scrubber takes secrets out of bytes, and out of JSON.
type Scrubber interface {
	Bytes(data []byte) []byte
	JSON(doc []byte) []byte
}

// Scrub takes secrets out of the run. Bodies come first, since a secret cannot be found
// in the lines or the base64 that they are written as.
func (r *Recording) Scrub(s Scrubber) error {
	scrubBodies(&r.Run, s)
	var clean Run
	if err := json.Unmarshal(s.JSON(event.Marshal(r.Run)), &clean); err != nil {
		return errUnscrubbable
	}
	before := slices.Collect(r.Run.All())
	for i, step := range slices.Collect(clean.All()) {
		step.place = before[i].place
	}
	r.Run = clean
	return nil
}

func scrubBodies(r *Run, s Scrubber) {
	scrub := func(b Body) Body {
		if !json.Valid(b) {
			return s.Bytes(b)
		}
		return s.JSON(encodedBody.ReplaceAllFunc(b, func(field []byte) []byte {
			data, err := base64.StdEncoding.Strict().DecodeString(string(field[len(`"body":"`) : len(field)-1]))
			if err != nil {
				return field
			}
			return []byte(`"body":"` + base64.StdEncoding.EncodeToString(s.Bytes(data)) + `"`)
		}))
	}
	for hash, body := range r.Results {
		r.Results[hash] = scrub(body)
	}
	for _, step := range r.Steps {
		switch {
		case step.Model != nil && step.Model.Prompt != nil:
			*step.Model.Prompt = scrub(*step.Model.Prompt)
		case step.Call != nil:
			step.Call.Output = scrub(step.Call.Output)
			for i := range step.Call.Exchanges {
				e := &step.Call.Exchanges[i]
				e.Request, e.Response = scrub(e.Request), scrub(e.Response)
			}
		case step.Subagent != nil:
			scrubBodies(step.Subagent, s)
		case step.End != nil:
			step.End.Output = scrub(step.End.Output)
		}
	}
}
