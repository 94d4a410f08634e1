package openai

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"foundry/host/internal/model/wire"
)

// callDelta is a piece of a call. No field can be relied on to be there, to be
// unique, or to have one JSON type.
type callDelta struct {
	Index        json.RawMessage `json:"index"`
	ID           json.RawMessage `json:"id"`
	Function     functionDelta   `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
	// whole is set for a call of a reply that was not streamed.
	whole bool
}

// callDeltas is a list of pieces, or a single one.
type callDeltas []callDelta

func (ds *callDeltas) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]callDelta)(ds))
}

type functionDelta struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// call is a call that is being put together.
type call struct {
	index, id, name string
	extra           json.RawMessage
	text            strings.Builder
	// first, previous and last are pieces of text.
	first, previous, last string
	// renamed is set when the name has come again since the last piece.
	renamed bool
}

// calls puts pieces together into calls, in the order in which they began.
type calls struct {
	list []*call
}

func (cs *calls) add(deltas []callDelta, draft *wire.Draft) {
	var lastNamed *call
	for _, delta := range deltas {
		index, id, name, piece := asText(delta.Index), asText(delta.ID), strings.TrimSpace(delta.Function.Name), asText(delta.Function.Arguments)
		draft.Count(len(index) + len(name) + len(piece) + len(delta.ExtraContent))

		c := cs.find(index, id)
		switch {
		case c == nil || delta.whole:
			c = cs.begin(index, id, name)
		case c.name == "":
			c.name = name
		case name == "":
			if c.renamed && c.startsAnother(id, piece) {
				c = cs.begin(index, id, c.name)
			}
		case id != "" && c.id != "" && id != c.id:
			c = cs.begin(index, id, name)
		case name != c.name && c.text.Len() == 0 && !draft.IsTool(c.name) && !draft.IsTool(name):
			c.name += name // the name itself comes in pieces
		case name != c.name || c.startsAnother(id, piece) || c == lastNamed && c.text.Len() == 0 && piece == "":
			c = cs.begin(index, id, name)
		default:
			c.renamed = true
		}
		if name != "" {
			lastNamed = c
		}
		c.id = cmp.Or(c.id, id)
		c.extra = mergeExtra(c.extra, delta.ExtraContent)
		c.append(piece)
		if draft.CheckLimits(len(cs.list), 0) != nil {
			return // the decoder reports it
		}
	}
}

// find returns the call that a piece would continue: the latest at its index,
// or with no index the latest of all, unless its id picks an earlier one of those.
func (cs *calls) find(index, id string) *call {
	var latest *call
	for _, c := range slices.Backward(cs.list) {
		if index != "" && c.index != index {
			continue
		}
		if id == "" || c.id == id {
			return c
		}
		latest = cmp.Or(latest, c)
	}
	// Calls that began with no index are continued by their position.
	if i, err := strconv.Atoi(index); latest == nil && err == nil && i >= 0 && i < len(cs.list) && cs.list[i].index == "" {
		return cs.list[i]
	}
	return latest
}

func (cs *calls) begin(index, id, name string) *call {
	c := &call{index: index, id: id, name: name}
	cs.list = append(cs.list, c)
	return c
}

// whole returns the calls. Pieces that never got a name belong to the call
// before them, if that one is unfinished.
func (cs *calls) whole() []*call {
	var whole []*call
	for _, c := range rejoined(cs.list) {
		var before *call
		if len(whole) > 0 {
			before = whole[len(whole)-1]
		}
		switch {
		case c.name != "":
			whole = append(whole, c)
		case before != nil && (c.text.Len() == 0 || !wire.IsObject(before.text.String())):
			before.append(c.text.String())
			before.extra = mergeExtra(before.extra, c.extra)
		case c.text.Len() > 0:
			whole = append(whole, c)
		}
	}
	return whole
}

// rejoined merges neighbours that are one call, whose every piece came with the name
// and a new id: they share an index, and parse together where the first does not.
func rejoined(list []*call) []*call {
	var out []*call
	for i := 0; i < len(list); i++ {
		c := list[i]
		text := c.text.String()
		for j := i + 1; text != "" && !wire.IsObject(text) && j < len(list) && list[j].name == c.name && list[j].index == c.index; j++ {
			if text += list[j].text.String(); wire.IsObject(text) {
				c.append(text[c.text.Len():])
				i = j
			}
		}
		out = append(out, c)
	}
	return out
}

func (c *call) append(piece string) {
	if piece == "" {
		return
	}
	c.text.WriteString(piece)
	c.first, c.previous, c.last = cmp.Or(c.first, piece), c.last, piece
	c.renamed = false
}

// startsAnother tells a second call to the same tool, with no id of its own,
// from more of this one: it opens an object when this one's is closed.
func (c *call) startsAnother(id, piece string) bool {
	text := c.text.String()
	if !strings.HasPrefix(strings.TrimSpace(piece), "{") || !wire.IsObject(text) {
		return false
	}
	sentAgain := id != "" && id == c.id && (text == piece || text == "{}")
	return !sentAgain
}

// arguments returns the joined pieces. Only when those do not parse, and were not
// cut short, does it allow for a server that repeats itself or sends a placeholder.
func (c *call) arguments(truncated bool) string {
	text := c.text.String()
	if truncated || c.previous == "" || wire.IsObject(text) {
		return text
	}
	earlier := strings.TrimSuffix(text, c.last)
	switch {
	case wire.IsObject(c.last) && (strings.HasPrefix(c.last, c.previous) || strings.HasPrefix(c.last, earlier)):
		return c.last
	case c.first == "{}" && wire.IsObject(text[len("{}"):]):
		return text[len("{}"):]
	case c.last == "{}" && wire.IsObject(earlier):
		return earlier
	}
	return text
}
