package main

import (
	"slices"
	"strings"
	"testing"

	"foundry/sdk"
	"foundry/sdk/sdktest"
)

func TestOnlyTheProPlanGetsRefunds(t *testing.T) {
	for plan, want := range map[string][]string{"free": {"lookup_order"}, "pro": {"lookup_order", "refund"}} {
		h := sdktest.New(t)
		h.Run.Context = map[string]any{"plan": plan}
		h.Settings["shop"] = "Tents & Co"
		run, err := h.Assemble("support")
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(run.Tools, want) || !strings.Contains(run.Prompt, "Tents & Co") {
			t.Errorf("plan %s gets the tools %v and the prompt %q", plan, run.Tools, run.Prompt)
		}
	}
}

func TestRefundShowsEverywhere(t *testing.T) {
	h := sdktest.New(t)
	h.MustCall("refund", refundInput{ID: "A-1001", Reason: "late"})

	var got order
	if err := h.MustCall("lookup_order", `{"id": "A-1001"}`).Decode(&got); err != nil || got.Status != "refunded" {
		t.Errorf("the order is %+v, %v", got, err)
	}
	if text, err := h.Provide("refunds", sdk.ContextRequest{}); err != nil || !strings.Contains(text, "A-1001") {
		t.Errorf("the context is %q, %v", text, err)
	}
	if events := h.Events(); len(events) != 1 || events[0].Type != "plugin.support.refunded" {
		t.Errorf("the events are %+v", events)
	}
}

func TestRefundCanBeRepeatedButNotDoubled(t *testing.T) {
	h := sdktest.New(t)
	h.Run.CallID = "first"
	h.MustCall("refund", refundInput{ID: "A-1002"})
	h.MustCall("refund", refundInput{ID: "A-1002"})

	h.Run.CallID = "second"
	if _, err := h.Call("refund", refundInput{ID: "A-1002"}); err == nil {
		t.Error("the order was refunded twice")
	}
}

func TestUnknownOrderIsNotRefunded(t *testing.T) {
	_, err := sdktest.New(t).Call("refund", refundInput{ID: "B-1"})
	if err == nil || !strings.Contains(err.Error(), `no order "B-1"`) {
		t.Errorf("got %v", err)
	}
}

func TestFailuresAreLogged(t *testing.T) {
	h := sdktest.New(t)
	if err := h.Deliver(h.Event("tool.failed", `{"tool": "refund", "error": "no such order"}`)); err != nil {
		t.Fatal(err)
	}
	if want := []string{`warn: a tool failed tool=refund error="no such order"`}; !slices.Equal(h.Logs(), want) {
		t.Errorf("got %q, want %q", h.Logs(), want)
	}
}
