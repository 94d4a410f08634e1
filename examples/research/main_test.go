package main

import (
	"slices"
	"testing"

	"foundry/sdk/sdktest"
)

func TestOnlyTheSubagentsReadTheNotes(t *testing.T) {
	for agent, want := range map[string][]string{"research": {"advocate", "skeptic"}, "advocate": {"search_notes"}, "skeptic": {"search_notes"}} {
		if run, err := sdktest.New(t).Assemble(agent); err != nil || !slices.Equal(run.Tools, want) {
			t.Errorf("%s has the tools %v, %v", agent, run.Tools, err)
		}
	}
}

func TestSearchFindsAnyWordInAnyCase(t *testing.T) {
	for words, want := range map[string][]note{"HOTEL winter": {notes[2], notes[3]}, "zeppelin": nil} {
		var got []note
		if err := sdktest.New(t).MustCall("search_notes", searchInput{words}).Decode(&got); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q finds %v, %v", words, got, err)
		}
	}
}
