package guide_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"foundry/sdk"
	"foundry/sdk/api"
	"foundry/sdk/guide"
	"foundry/sdk/sdktest"
)

type seat struct {
	Row int `json:"row"`
}

var (
	age    = guide.Field[int]{ID: "age", Question: "How old are you?"}
	class  = guide.Field[string]{ID: "class", Question: "Which class?", Choices: []string{"first", "second"}}
	choice = guide.Field[seat]{ID: "seat", Question: "Which seat?", When: guide.All(guide.Not(age.Below(18)), guide.Any(class.Is("first"), age.Above(70)))}
	ticket = guide.Form{Name: "ticket", Steps: []guide.Step{{ID: "all", Fields: []guide.AnyField{age, class, choice}}}}

	paid  = guide.Item{Key: "paid", Title: "Paid"}
	short = guide.Program{Name: "short", Goals: []guide.Goal{{Key: "pay", Title: "Pay", Items: []guide.Item{paid}}}}
	long  = guide.Program{Name: "long", Goals: []guide.Goal{{Key: "join", Title: "Join", Items: []guide.Item{{Key: "joined", Title: "Joined"}}}}}
)

func init() {
	record := func(ctx context.Context) error {
		_, err := guide.Record(ctx, guide.Finding{Text: "Seen."})
		return err
	}
	sdk.Register(sdk.Agent{
		Name:     "desk",
		Guidance: guide.Guidance{Programs: []guide.Program{short, long}, Facts: true, Forms: []guide.Form{ticket}},
		Tools:    []sdk.Tool{sdk.NewTool("peek", "", func(ctx context.Context, _ struct{}) (string, error) { return "", record(ctx) }, sdk.ReadOnly())},
		Subscribers: []sdk.Subscriber{
			{Name: "outside", Handle: func(ctx context.Context, _ sdk.Event) error { return record(ctx) }},
		},
		Assemble: func(_ context.Context, run *sdk.Assembly) error {
			if run.Context["member"] == false {
				guide.Drop(run, short, guide.AllForms)
			}
			return nil
		},
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAFormsAnswersAreTypedAndFollowTheirConditions(t *testing.T) {
	ctx := sdktest.New(t).Context()
	state := must(ticket.Start(ctx, 0, age.Set(30), class.Set("second"), choice.Set(seat{7})))
	if _, applies := choice.In(state.Answers); applies || state.Status != api.FormComplete {
		t.Fatalf("in second class the form is %+v", state)
	}
	if _, err := ticket.Answer(ctx, state.Version, class.Set("third")); !errors.Is(err, sdk.ErrInvalid) {
		t.Errorf("a class that is no choice gave %v", err)
	}
	if _, err := ticket.Answer(ctx, state.Version-1, class.Set("first")); !errors.Is(err, sdk.ErrConflict) {
		t.Errorf("a stale version gave %v", err)
	}
	var seats []string
	for _, change := range []func(version int64) (guide.FormState, error){
		func(v int64) (guide.FormState, error) { return ticket.Answer(ctx, v, class.Set("first")) },
		func(v int64) (guide.FormState, error) { return ticket.Answer(ctx, v, age.Set(9)) },
		func(v int64) (guide.FormState, error) { return ticket.Undo(ctx, v) },
		func(v int64) (guide.FormState, error) { return ticket.Redo(ctx, v) },
		func(v int64) (guide.FormState, error) { return ticket.Answer(ctx, v, age.Set(80), class.Set("second")) },
		func(v int64) (guide.FormState, error) { return ticket.Retract(ctx, v, choice) },
		func(v int64) (guide.FormState, error) { return ticket.Abandon(ctx, v, "No more.") },
	} {
		state = must(change(state.Version))
		s, _ := choice.In(state.Answers)
		seats = append(seats, fmt.Sprint(s.Row, " ", state.Status))
	}
	if got := strings.Join(seats, ", "); got != "7 complete, 0 complete, 7 complete, 0 complete, 7 complete, 0 active, 0 abandoned" {
		t.Errorf("the seat and the status were: %s", got)
	}
}

func TestFactsAreListedAcrossPagesAndKeepTheirRevisions(t *testing.T) {
	h := sdktest.New(t)
	ctx := h.Context()
	var last guide.Fact
	for i := range 120 {
		last = must(guide.Record(ctx, guide.Finding{Text: fmt.Sprint("Fact ", i), Value: i}))
	}
	verified := must(guide.Verify(ctx, last, nil))
	must(guide.Update(ctx, 1, paid.DoneBy(verified)))
	if _, err := guide.Correct(ctx, last, guide.Finding{Text: "Late."}); !errors.Is(err, sdk.ErrConflict) {
		t.Errorf("a correction of an old revision gave %v", err)
	}
	must(guide.Correct(ctx, verified, guide.Finding{Text: "Otherwise."}))
	listed := 0
	for _, err := range guide.Facts(ctx, "fact") {
		listed += must(1, err)
	}
	if first := must(guide.GetFact(ctx, last.ID, 1)); listed != 119 || string(first.Value) != "119" || h.Guidance().Facts.Review != 1 {
		t.Errorf("%d facts are listed, the first revision is %+v, and the counts are %+v", listed, first, h.Guidance().Facts)
	}
}

func TestAssemblyChoosesTheProgramOnlyWhereNoneIsSaved(t *testing.T) {
	h := sdktest.New(t)
	for _, member := range []bool{false, true} {
		h.Run.Context = map[string]any{"member": member}
		must(h.Assemble("desk"))
		if program := must(guide.Goals(h.Context())).Program; program != "long" || strings.Contains(h.Status(), "ticket") != member {
			t.Errorf("the program is %s, and the status: %s", program, h.Status())
		}
	}
}

func TestAReadOnlyToolAndASubscriberCannotWrite(t *testing.T) {
	h := sdktest.New(t)
	_, err := h.Call("peek", nil)
	if got := fmt.Sprint(err, h.Deliver(h.Event("run.completed", nil))); !strings.Contains(got, "read-only") || !strings.Contains(got, "outside the run") {
		t.Errorf("the errors are: %s", got)
	}
}
