package replay

// Heading names a step, and holds nothing that was said in it.
type Heading struct {
	Step  int    `json:"step"`
	Title string `json:"title"`
	RunID string `json:"runId"`
	// Depth is 0 in the run itself, and 1 in its subagents.
	Depth int `json:"depth"`
	// Turn is set for a model's turn, and counts as its events do.
	Turn int `json:"turn,omitempty"`
	// CallID is set for a step that belongs to a call.
	CallID string `json:"callId,omitempty"`
}

// Headings lists the steps in the order of their numbers.
func (r *Run) Headings() (all []Heading) {
	turns := 0
	for i := range r.Steps {
		s := &r.Steps[i]
		h := Heading{Step: s.Number, Title: s.Title(), RunID: r.ID, CallID: s.place.callID}
		if s.Resume != nil {
			turns = s.Resume.Checkpoint.Turns
		}
		if s.Model != nil && !s.Model.Aside {
			if h.Turn = turns + 1; s.Model.Reply != nil {
				turns++
			}
		}
		if s.Call != nil {
			h.CallID = s.Call.ID
		}
		if all = append(all, h); s.Subagent != nil {
			for _, inner := range s.Subagent.Headings() {
				inner.Depth++
				all = append(all, inner)
			}
		}
	}
	return all
}
