package main

import (
	"fmt"
	"strings"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdktest"
)

func deliver(t *testing.T, h *sdktest.Host, events ...sdk.Event) {
	t.Helper()
	for _, event := range events {
		if err := h.Deliver(event); err != nil {
			t.Fatal(err)
		}
	}
}

func query(t *testing.T, h *sdktest.Host, in logInput) (page logPage, types string) {
	t.Helper()
	if err := h.MustCall("audit_log", in).Decode(&page); err != nil {
		t.Fatal(err)
	}
	for _, r := range page.Records {
		types += " " + r.Type
	}
	return page, strings.TrimSpace(types)
}

func TestNoPayloadIsStored(t *testing.T) {
	h := sdktest.New(t)
	deliver(t, h,
		h.Event("tool.completed", `{"tool": "read", "plugin": "files", "input": "PRIVATE", "output": "PRIVATE", "durationMs": 7}`),
		h.Event("tool.failed", `{"tool": "`+strings.Repeat("x", maxName)+`PRIVATE", "error": "PRIVATE"}`),
		h.Event("grant.denied", `{"kind": "net", "target": "PRIVATE", "message": "PRIVATE"}`),
		h.Event("run.completed", `{"output": "PRIVATE", "novel": "PRIVATE", "turns": 2, "usage": {"inputTokens": 9, "note": "PRIVATE"}}`),
	)
	for entry, err := range sdk.PluginState.List(h.Context(), "") {
		if err != nil || strings.Contains(string(entry.Value), "PRIVATE") {
			t.Errorf("the state holds %s, %v", entry.Value, err)
		}
	}
	got := h.MustCall("audit_log", nil).Text()
	for _, want := range []string{`"plugin":"files","tool":"read","durationMs":7`, `"kind":"net"`, `"turns":2,"usage":{"inputTokens":9}`} {
		if !strings.Contains(got, want) {
			t.Errorf("the log lacks %s: %s", want, got)
		}
	}
}

func TestEachOutcomeIsRecordedOnce(t *testing.T) {
	h := sdktest.New(t)
	first, second := h.Event("tool.completed", nil), h.Event("run.failed", `{"turns": "odd"}`)
	deliver(t, h, first, h.Event("model.delta", nil), second, first, second)
	if _, got := query(t, h, logInput{}); got != "run.failed tool.completed" {
		t.Errorf("got %q", got)
	}
}

func TestFiltersAndPages(t *testing.T) {
	h := sdktest.New(t)
	deliver(t, h, h.Event("tool.failed", `{"tool": "a"}`), h.Event("run.completed", nil))
	h.Run.ID = "second"
	deliver(t, h, h.Event("grant.denied", nil), h.Event("run.cancelled", nil))
	page, _ := query(t, h, logInput{Limit: 3})
	for in, want := range map[logInput]string{
		{Failures: true}:      "grant.denied tool.failed",
		{Run: "second"}:       "run.cancelled grant.denied",
		{Tool: "a"}:           "tool.failed",
		{Limit: 1}:            "run.cancelled",
		{Before: page.Before}: "tool.failed",
	} {
		if _, got := query(t, h, in); got != want {
			t.Errorf("%+v gave %q, want %q", in, got, want)
		}
	}
}

func TestAnOwnerSeesOnlyTheirOwnRecords(t *testing.T) {
	h := sdktest.New(t)
	for _, owner := range []string{"a", "b", "b", ""} {
		h.Run.Owner = owner
		deliver(t, h, h.Event("run.completed", nil))
	}
	for owner, want := range map[string]int{"a": 1, "b": 2, "c": 0, "": 4} {
		h.Run.Owner = owner
		if page, _ := query(t, h, logInput{}); len(page.Records) != want {
			t.Errorf("owner %q sees %d records, want %d", owner, len(page.Records), want)
		}
	}
}

func TestOldestRecordsAreDropped(t *testing.T) {
	h := sdktest.New(t)
	for i := range kept + 2*sweepEvery {
		deliver(t, h, h.Event("tool.completed", map[string]string{"tool": fmt.Sprint(i)}))
	}
	for i, want := range map[int]int{0: 0, 2*sweepEvery - 1: 0, 2 * sweepEvery: 1, kept + 2*sweepEvery - 1: 1} {
		if page, _ := query(t, h, logInput{Tool: fmt.Sprint(i)}); len(page.Records) != want {
			t.Errorf("event %d has %d records, want %d", i, len(page.Records), want)
		}
	}
}
