package rules_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"foundry/internal/rules"
	"foundry/sdk/api"
)

// BenchmarkLoad is what a run pays, once, to decode and fold a history of 1,000 changes.
func BenchmarkLoad(b *testing.B) {
	g := declaration()
	s, c := rules.New(g, byType), rules.Call{By: api.Author{Kind: api.ByPlugin}}
	action := "start"
	for version := range 500 {
		_, err := s.Do(c, api.OpFormsUpdate, fmt.Appendf(nil, `{"form":"trip","version":%d,"action":%q,"answers":[{"field":"age","value":30}]}`, version, action))
		if action = "answer"; err == nil {
			_, err = s.Do(c, api.OpFactsRecord, json.RawMessage(`{"text":"The kitchen floor was under water for most of a day."}`))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	var stored []string
	for _, e := range s.History() {
		stored = append(stored, text(e))
	}
	for b.Loop() {
		loaded := rules.New(g, byType)
		for _, entry := range stored {
			var e rules.Entry
			if err := json.Unmarshal([]byte(entry), &e); err != nil {
				b.Fatal(err)
			}
			loaded.Apply(&e)
		}
	}
}
