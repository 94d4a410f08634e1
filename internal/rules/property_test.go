package rules_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"foundry/internal/rules"
	"foundry/sdk/api"
)

// marker is in every answer, note, reason and fact of a random sequence.
const marker = "SECRET"

// walker makes random operations, a good part of them wrong, and holds each against the rules.
type walker struct {
	*book
	*rand.Rand
	// stored is the history as it was first seen, and inputs is what each hook was first given.
	stored []string
	inputs map[string]string
	keys   map[string]bool
	seen   map[string]int
}

func pick[T any](w *walker, choices ...T) T { return choices[w.IntN(len(choices))] }

func TestRandomSequencesKeepTheRules(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &walker{book: newBook(t), Rand: rand.New(rand.NewPCG(seed, 9)), inputs: map[string]string{}, keys: map[string]bool{}, seen: seen}
			for step := range 150 {
				pick(w, w.update, w.revise, w.record, w.record, w.verify, w.fill, w.fill, w.fill, w.settle, w.settle, w.settle, w.prepare)()
				if w.checkAlways(); step%10 == 9 {
					w.checkStored()
				}
			}
		})
	}
	for _, want := range []string{
		"refusal", "repeat", "revision with progress", "correction of a claimed fact", "undo", "redo", "retract", "abandon",
		"accepted proposal", "refused proposal", "retried hook", "form awaiting", "form complete", "held answer", "gated item done by the model",
	} {
		if seen[want] == 0 {
			t.Errorf("no sequence had a case of %q, so its rule went untested", want)
		}
	}
}

func (w *walker) note(what string, happened bool) {
	if happened {
		w.seen[what]++
	}
}

// try makes a write, checks that a refusal or a repeat changes nothing, and reports whether it was taken.
func (w *walker) try(by api.AuthorKind, op api.Op, request any) bool {
	before, entries := w.picture(), len(w.History())
	data := json.RawMessage(strings.Replace(text(request), "{", fmt.Sprintf(`{"operationId":"op-%d",`, entries), 1))
	first, err := w.Do(w.as(by), op, data)
	if err != nil {
		w.note("refusal", true)
		same(w.t, "the state after: "+err.Error(), w.picture(), before)
		return false
	}
	same(w.t, "entries after a write", len(w.History()), entries+1)
	if w.IntN(4) == 0 {
		after := w.picture()
		again, err := w.Do(w.as(by), op, data)
		w.note("repeat", true)
		same(w.t, "a repeat", []any{again, err, w.picture()}, []any{first, nil, after})
	}
	return true
}

func (w *walker) author() api.AuthorKind {
	return pick(w, api.ByModel, api.ByModel, api.ByPlugin, api.ByAPI)
}

// version is now and then stale.
func (w *walker) version(current int64) int64 { return current - pick[int64](w, 0, 0, 0, 0, 0, 0, 1) }

func (w *walker) fact() api.FactRef {
	facts := w.facts().Facts
	if len(facts) == 0 || w.IntN(12) == 0 {
		return api.FactRef{ID: "f99", Revision: 1}
	}
	f := pick(w, facts...)
	return api.FactRef{ID: f.ID, Revision: w.version(f.Revision)}
}

func (w *walker) key() string { return pick(w, "a", "b", "c", "sent", "agreed", "extra") }

// progress returns each item's status, note and claimed revision, by key.
func (w *walker) progress() map[string]string {
	all := map[string]string{}
	for _, goal := range w.Goals().Goals {
		for _, item := range goal.Items {
			if all[item.Key] = string(item.Status) + item.Note; item.Claim != nil {
				all[item.Key] += text(item.Claim.Fact)
			}
		}
	}
	return all
}

func (w *walker) update() {
	current, by := w.Goals().Version, w.author()
	r := api.GoalsUpdate{Version: w.version(current)}
	for range 1 + w.IntN(2) {
		item := api.ItemUpdate{Key: w.key(), Status: pick(w, api.ItemDone, api.ItemDone, api.ItemDone, api.ItemPending, api.ItemDeferred, api.ItemDeclined), Note: marker}
		if item.Status == api.ItemDone && w.IntN(3) > 0 {
			item.Fact = new(w.fact())
		}
		r.Items = append(r.Items, item)
	}
	if !w.try(by, api.OpGoalsUpdate, r) {
		return
	}
	same(w.t, "the version that was taken", r.Version, current)
	for _, item := range r.Items {
		if by == api.ByModel && item.Key == "agreed" && item.Status == api.ItemDone {
			f := w.must(api.ByAPI, api.OpFactsGet, "%s", text(item.Fact)).(api.Fact)
			w.note("gated item done by the model", true)
			same(w.t, "what the model's approval rests on", f.Attestation, api.Attestation{Kind: api.EvidenceApproval, Success: true, Actor: "boss"})
		}
	}
}

func (w *walker) revise() {
	goals := declaration().Programs[0].Goals
	goals = append(goals, api.Goal{Key: "more", Title: marker, Items: []api.GoalItem{{Key: "extra", Title: marker}}})
	if w.IntN(3) == 0 { // an item moves to another goal
		goals[3].Items, goals[1].Items = append(goals[3].Items, goals[1].Items[0]), goals[1].Items[1:]
	}
	if w.IntN(3) == 0 {
		goals[0].Items = slices.Delete(goals[0].Items, 0, 1)
	}
	if w.IntN(8) == 0 {
		goals[pick(w, 0, 2)].Items[0].Title = "Changed"
	}
	w.Shuffle(len(goals), func(i, j int) { goals[i], goals[j] = goals[j], goals[i] })
	before := w.progress()
	if !w.try(w.author(), api.OpGoalsRevise, api.GoalsRevision{Version: w.version(w.Goals().Version), Reason: marker, Goals: goals[:3+w.IntN(2)]}) {
		return
	}
	after := w.progress()
	for key, was := range before {
		w.note("revision with progress", was != string(api.ItemPending))
		same(w.t, "after a revision, "+key, after[key], was)
	}
	holds(w.t, text(w.Goals()), `"key":"b","title":"B","locked":true`, `"key":"agreed","title":"Agreed"`)
}

func (w *walker) record() {
	r := api.FactRecord{Text: marker, Value: json.RawMessage(text(marker)), Source: marker, Verified: w.IntN(3) == 0}
	if w.IntN(3) > 0 {
		ref := w.fact()
		r.ID, r.Revision = ref.ID, ref.Revision
	}
	answers, progress, owed, by := w.answers(), w.progress(), w.Summary().PendingEffects, w.author()
	if !w.try(by, api.OpFactsRecord, r) {
		return
	}
	same(w.t, "what a fact must leave alone", []any{w.answers(), w.progress(), w.Summary().PendingEffects}, []any{answers, progress, owed})
	for _, claim := range w.facts().Claims {
		if claim.Fact.ID == r.ID {
			w.note("correction of a claimed fact", true)
			same(w.t, "a claim on a corrected fact", claim.Status, api.ClaimReview)
		}
	}
}

func (w *walker) verify() {
	ref := w.fact()
	w.try(w.author(), api.OpFactsVerify, api.FactVerification{ID: ref.ID, Revision: ref.Revision, Attestation: pick(w, nil,
		&api.Attestation{Kind: api.EvidenceAction, Subject: "mail", Success: w.IntN(2) == 0},
		&api.Attestation{Kind: api.EvidenceApproval, Success: true, Actor: "boss"},
		&api.Attestation{Kind: api.EvidenceApproval, Success: true, Actor: pick(w, "boss", "clerk")})})
}

func (w *walker) answer() api.Answer {
	a := api.Answer{Field: pick(w, "name", "name", "age", "age", "guardian", "city", "city", "budget", "unknown")}
	if a.Value = json.RawMessage(text(fmt.Sprint(marker, w.IntN(3)))); (a.Field == "age" || a.Field == "budget") != (w.IntN(12) == 0) {
		a.Value = json.RawMessage(text(pick(w, 9, 40, 40)))
	}
	if w.IntN(3) == 0 {
		a.Fact = new(w.fact())
	}
	return a
}

func (w *walker) fill() {
	state, before := w.form(), w.answers()
	r := api.FormUpdate{Form: "trip", Version: w.version(state.Version), Action: api.ActionAnswer, Reason: marker}
	switch {
	case state.Status == api.FormUnstarted || state.Status == api.FormAbandoned:
		r.Action = api.ActionStart
	case w.IntN(3) == 0:
		r.Action = pick(w, api.ActionRetract, api.ActionRetract, api.ActionUndo, api.ActionUndo, api.ActionUndo, api.ActionRedo, api.ActionStart, api.ActionAbandon)
	}
	switch r.Action {
	case api.ActionAnswer:
		r.Answers = []api.Answer{w.answer(), w.answer()}[:1+w.IntN(2)]
	case api.ActionRetract:
		r.Fields = []string{w.answer().Field}
	}
	if !w.try(w.author(), api.OpFormsUpdate, r) {
		return
	}
	w.note(string(r.Action), true)
	same(w.t, "the version that was taken", r.Version, state.Version)
	if r.Action == api.ActionUndo && w.IntN(2) == 0 {
		w.must(api.ByPlugin, api.OpFormsUpdate, `{"form":"trip","version":%d,"action":"redo"}`, w.form().Version)
		same(w.t, "the answers after undo and redo", w.answers(), before)
	}
	if r.Action == api.ActionAnswer {
		for _, a := range r.Answers {
			before[a.Field] = string(a.Value)
		}
		same(w.t, "the answers", w.answers(), before)
	}
}

func (w *walker) settle() {
	if len(w.Due()) == 0 {
		return
	}
	output := pick(w, ``, ``, ``, ``, `{"fail":"`+marker+`"}`, `{"jump":"where"}`, `{"jump":"nowhere"}`, `{"patch":[{"field":"name","value":"`+marker+`"}]}`, `{"hideTools":["x"]}`)
	if w.IntN(30) == 0 {
		output = pick(w, `{"complete":true}`, `{"end":"`+marker+`"}`)
	}
	in := pick(w, w.Due()...).Input
	w.note("retried hook", in.Attempts > 0)
	err := w.Settle(w.as(api.ByPlugin), in.Key, json.RawMessage(output), pick(w, nil, nil, nil, nil, errors.New(marker)))
	same(w.t, "whether the effect is still owed", strings.Contains(text(w.Summary().PendingEffects), text(in.Key)), err != nil)
}

func (w *walker) prepare() {
	p := w.Preparation(w.as("").Parts)
	if p == nil {
		return
	}
	var proposals []rules.Proposal
	for range 6 {
		a := w.answer()
		proposals = append(proposals, rules.Proposal{Target: pick(w, rules.Target{Item: w.key()}, rules.Target{Form: "trip", Field: a.Field}), Value: a.Value, Fact: w.fact()})
	}
	answers, progress := w.answers(), w.progress()
	w.Propose(w.as(api.ByPreparer), p, proposals)
	report := w.History()[len(w.History())-1].Prepared
	w.note("accepted proposal", report.Accepted > 0)
	w.note("refused proposal", len(report.Refused) > 0)
	for field, value := range answers {
		same(w.t, "after preparation, the answer "+field, w.answers()[field], value)
	}
	for key, was := range progress {
		if key == "b" || !strings.HasPrefix(was, string(api.ItemPending)) {
			same(w.t, "after preparation, the item "+key, w.progress()[key], was)
		}
	}
	same(w.t, "what is left to prepare", w.Preparation(w.as("").Parts), nil)
}

func (w *walker) checkAlways() {
	for _, e := range w.History()[len(w.stored):] {
		w.stored = append(w.stored, text(e))
		same(w.t, "a fact of the model's is verified", e.Fact != nil && e.By.Kind == api.ByModel && e.Fact.Verified, false)
		for _, trigger := range e.Triggers {
			same(w.t, "an effect's key is reused", trigger.Key != "" && w.keys[trigger.Key], false)
			w.keys[trigger.Key] = true
		}
	}
	for _, due := range w.Due() {
		if due.Input.Attempts = 0; w.inputs[due.Input.Key] == "" {
			w.inputs[due.Input.Key] = text(due.Input)
		}
		same(w.t, "a hook's input", text(due.Input), w.inputs[due.Input.Key])
		needed := map[api.HookKind]string{api.HookFieldFilled: "name", api.HookStepCompleted: "age", api.HookCheckpoint: "city"}[due.Input.Hook]
		same(w.t, "a hook lacks the answer that set it off", needed != "" && due.Input.Answers[needed] == nil, false)
	}
	same(w.t, "the summary holds the marker", strings.Contains(text(w.Summary()), marker), false)

	active := false
	for _, goal := range w.Goals().Goals {
		live := slices.DeleteFunc(goal.Items, func(item api.ItemState) bool { return item.Retired })
		want := api.GoalCompleted
		switch open := slices.ContainsFunc(live, func(item api.ItemState) bool { return item.Status == api.ItemPending }); {
		case len(live) == 0:
			want = api.GoalRetired
		case open && active:
			want = api.GoalPending
		case open:
			want, active = api.GoalActive, true
		}
		same(w.t, "the status of "+goal.Key, goal.Status, want)
	}

	state, answers := w.form(), w.answers()
	lacking := answers["name"] == "" || answers["age"] == "" || answers["city"] == "" || answers["age"] == "9" && answers["guardian"] == ""
	forced := slices.ContainsFunc(w.History(), func(e *rules.Entry) bool { return e.Form != nil && e.Form.Forced })
	same(w.t, "a form that lacks an answer is complete", state.Status == api.FormComplete && lacking && !forced, false)
	same(w.t, "a form that lacks nothing is active", state.Status == api.FormActive && !lacking && state.Problems == nil, false)
	w.note("form "+string(state.Status), true)
	w.note("held answer", answers["guardian"] != "" && !state.Fields[2].Applies)
}

func (w *walker) checkStored() {
	for i, was := range w.stored {
		same(w.t, "an earlier entry", text(w.History()[i]), was)
	}
	same(w.t, "the state as read from its history", w.reread(w.declared).picture(), w.picture())
}
