package main

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdktest"
)

var noteID = regexp.MustCompile(`(?m)^Note (\d+) \(\d{4}-\d\d-\d\d\): `)

// ids returns the numbers of the notes in text, in their order.
func ids(text string) string {
	var found []string
	for _, match := range noteID.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return strings.Join(found, " ")
}

func withNotes(t *testing.T, texts ...string) *sdktest.Host {
	h := sdktest.New(t)
	for _, text := range texts {
		h.MustCall("remember", rememberInput{text})
	}
	return h
}

func provided(t *testing.T, h *sdktest.Host, message string) string {
	t.Helper()
	text, err := h.Provide("memory", sdk.ContextRequest{Message: message})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestRecallRanksByRareWordsThenByAge(t *testing.T) {
	h := withNotes(t, "The cat is grey", "The deployment is on Fridays", "The editor is Vim", "喜欢绿茶")
	h.Run.ConversationID = "later"
	for query, want := range map[string]string{"": "4 3 2 1", "the CATS": "1 3 2", "deploy": "2", "绿茶": "4", "dog": "", "i": ""} {
		if got := ids(h.MustCall("recall", recallInput{query}).Text()); got != want {
			t.Errorf("%q recalls the notes %q, want %q", query, got, want)
		}
	}
}

func TestNotesAreKeptApart(t *testing.T) {
	h := sdktest.New(t)
	h.Run.Owner = "user-1"
	h.MustCall("remember", rememberInput{"private"})
	for _, run := range []sdk.Run{
		{InstanceID: h.Run.InstanceID, Owner: "user-10"},
		{InstanceID: h.Run.InstanceID},
		{InstanceID: "another", Owner: "user-1"},
	} {
		other := *h
		other.Run = run
		if got := other.MustCall("recall", nil).Text() + provided(t, &other, "private"); got != "There are no notes." {
			t.Errorf("%+v sees %q", run, got)
		}
		if _, err := other.Call("forget", forgetInput{1}); err == nil {
			t.Errorf("%+v could forget the note", run)
		}
	}
	if got := provided(t, h, ""); !strings.HasSuffix(got, ": private") {
		t.Errorf("the owner sees %q", got)
	}
}

func TestRepeatsAreHarmlessAndIDsAreNotReused(t *testing.T) {
	h := withNotes(t, "one", " ONE\n", "two")
	h.MustCall("forget", forgetInput{2})
	h.MustCall("remember", rememberInput{"three"})
	h.MustCall("forget", forgetInput{2})
	if got := ids(h.MustCall("recall", nil).Text()); got != "3 1" {
		t.Errorf("the notes are %q", got)
	}
}

func TestConcurrentRunsLoseNoNote(t *testing.T) {
	h := sdktest.New(t)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if _, err := h.Call("remember", rememberInput{fmt.Sprint("fact ", i)}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if got := ids(h.MustCall("recall", nil).Text()); got != "8 7 6 5 4 3 2 1" {
		t.Errorf("the notes are %q", got)
	}
}

func TestFullNotebookRefusesMoreAndKeepsTheContextSmall(t *testing.T) {
	h := withNotes(t, "allergic to peanuts")
	for i := range maxNotes - 1 {
		h.MustCall("remember", rememberInput{fmt.Sprint("a fact of no great interest, number ", i)})
	}
	if _, err := h.Call("remember", rememberInput{"one more"}); err == nil || !strings.Contains(err.Error(), "forget one") {
		t.Errorf("got %v", err)
	}
	got := provided(t, h, "Suggest a snack with peanut butter")
	if len(got) > contextBytes+200 || !strings.HasPrefix(ids(got), "1 200 ") || !strings.Contains(got, "more not shown") {
		t.Errorf("the context is\n%s", got)
	}
}

func TestBadNotesAreRefused(t *testing.T) {
	for want, text := range map[string]string{"empty": " \n", "shorten": strings.Repeat("x", maxNoteLength+1)} {
		if _, err := sdktest.New(t).Call("remember", rememberInput{text}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
