// These tests drive a real engine and store. Their plugins are Go functions, so that one
// test can have several; the server's tests and the crash tests run a built module.
package guidance_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"foundry/host/internal/event"
	"foundry/host/internal/guidance"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// code is a plugin's behaviour.
type code func(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error)

func (c code) Call(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
	return c(ctx, call, host)
}

func (code) Close() {}

// rig is an agent whose home plugin has the tools own and peek, and whose other plugin has
// foreign. Each makes the host call that is its input.
type rig struct {
	t      *testing.T
	store  *store.Store
	engine *run.Engine
	guide  *guidance.Guide
	agent  *run.Agent
	// hook is what the home plugin does in a hook, and tool in place of its tools.
	hook, tool code
}

func newRig(t *testing.T, declared api.Guidance) *rig {
	journal, err := store.Open(t.Context(), t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, journal.Close()) })
	declared.Facts = true
	declared.Programs = []api.GoalProgram{{Name: "p", OnComplete: true, Goals: []api.Goal{{Key: "g", Title: "G", Items: []api.GoalItem{{Key: "i", Title: "I"}}}}}}
	declared.Forms = []api.Form{{Name: "tally", Steps: []api.FormStep{{ID: "s", Fields: []api.FormField{{ID: "n", Question: "N?", Schema: json.RawMessage(`{"type":"integer"}`)}}}}}}

	r := &rig{t: t, store: journal, tool: relay, hook: func(context.Context, api.Call, run.Host) (json.RawMessage, error) { return nil, nil }}
	home := &run.Plugin{ID: "home", Name: "home", Manifest: api.Manifest{Tools: []api.Tool{{Name: "own"}, {Name: "peek", ReadOnly: true}}}}
	home.Open = func() run.Session {
		return code(func(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
			if call.Kind == api.KindGuidance {
				return r.hook(ctx, call, host)
			}
			return r.tool(ctx, call, host)
		})
	}
	other := &run.Plugin{ID: "other", Name: "other", Manifest: api.Manifest{Tools: []api.Tool{{Name: "foreign"}}}, Open: func() run.Session { return code(relay) }}
	r.guide = &guidance.Guide{Home: home, Agent: "a", Declared: &declared, Log: journal}
	r.agent, err = run.Compose(run.Blueprint{
		Definition: api.Agent{Name: "a"}, Home: home, Plugins: []*run.Plugin{home, other, r.guide.Plugin()}, Subagents: []api.Agent{{Name: "helper"}},
	})
	check(t, err)
	r.engine = run.NewEngine(journal, r, run.Limits{}, event.Redactor{})
	return r
}

func relay(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
	var request api.HostCall
	if err := json.Unmarshal(call.Input, &request); err != nil {
		return nil, err
	}
	output, err := host.Serve(ctx, request)
	return event.Marshal(api.Result{Content: api.Text(string(event.Marshal(output)))}), err
}

func (r *rig) Agent(context.Context, run.Run, run.Setup) (*run.Agent, error)    { return r.agent, nil }
func (r *rig) Subagent(context.Context, *run.Agent, string) (*run.Agent, error) { return r.agent, nil }
func (r *rig) Chain(string) ([]run.Model, error)                                { return []run.Model{{Model: r}}, nil }

// Generate makes the call "TOOL JSON" that the user wrote, and answers with its result.
func (r *rig) Generate(_ context.Context, req loop.Request) (loop.Reply, error) {
	last := req.Messages[len(req.Messages)-1]
	if last.Role == loop.RoleTool {
		return loop.Reply{Message: loop.Message{Content: api.Text(last.Text())}}, nil
	}
	name, input, _ := strings.Cut(last.Text(), " ")
	return loop.Reply{Message: loop.Message{Calls: []loop.Call{{Name: name, Input: json.RawMessage(input)}}}}, nil
}

// say may be called from any goroutine.
func (r *rig) say(conversation, message string) run.Run {
	ctx := r.t.Context()
	started, err := r.engine.Submit(ctx, r.agent, run.Request{ConversationID: conversation, InstanceID: "instance", Setup: run.Setup{Content: api.Text(message)}})
	if err == nil {
		err = r.engine.Execute(ctx, started.ID, nil)
	}
	if err == nil {
		started, err = r.store.Run(ctx, started.ID)
	}
	if err != nil || started.Status != run.Completed {
		r.t.Errorf("the run is %+v (error: %v)", started, err)
	}
	return started
}

func (r *rig) read(conversation string) *guidance.Book {
	book := r.guide.Open(conversation, "instance")
	check(r.t, book.Refresh(r.t.Context()))
	return book
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%q is missing from: %s", want, got)
	}
}

const (
	listFacts  = ` {"op":"facts.list"}`
	recordFact = ` {"op":"facts.record","data":{"text":"Known."}}`
	finishGoal = ` {"op":"goals.update","data":{"version":1,"items":[{"key":"i","status":"done"}]}}`
)

func TestAnotherPluginGetsOnlyWhatIsShared(t *testing.T) {
	const refused = "does not share it"
	for sharing, want := range map[api.Sharing][2]string{"": {refused, refused}, api.ShareRead: {"Known.", refused}, api.ShareWrite: {"Known.", `"name":"other"`}} {
		r := newRig(t, api.Guidance{Sharing: sharing})
		expect(t, r.say("c", "own"+recordFact).Output, `"id":"f1"`)
		expect(t, r.say("c", "foreign"+listFacts).Output, want[0])
		expect(t, r.say("c", "foreign"+recordFact).Output, want[1])
	}
}

func TestAReadOnlyCallAndASubagentCannotWrite(t *testing.T) {
	r := newRig(t, api.Guidance{})
	expect(t, r.say("c", "peek"+recordFact).Output, "read-only")
	expect(t, r.say("c", "peek"+listFacts).Output, `"facts":[]`)
	expect(t, r.say("c", fmt.Sprintf(`helper {"message":%q}`, "own"+recordFact)).Output, "a subagent has no guidance")
	expect(t, r.say("c", `helper {"message":"facts_read {}"}`).Output, "no tool named")
}

func TestAHookWaitsForTheCallThatSetItOff(t *testing.T) {
	r := newRig(t, api.Guidance{})
	var order []string
	r.tool = func(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
		_, err := relay(ctx, call, host)
		order = append(order, "tool returns")
		return nil, errors.Join(err, errors.New("it fails after its write"))
	}
	r.hook = func(context.Context, api.Call, run.Host) (json.RawMessage, error) {
		order = append(order, "hook")
		return json.RawMessage(`{"hideTools":["own"]}`), nil
	}
	r.say("c", "own"+finishGoal)
	expect(t, strings.Join(order, ", "), "tool returns, hook")
	expect(t, r.say("c", "own"+listFacts).Output, "no tool named")
}

func TestStateGoesWithItsConversationOrItsInstance(t *testing.T) {
	for scope, shared := range map[api.Scope]bool{api.ScopeConversation: false, api.ScopeInstance: true} {
		r := newRig(t, api.Guidance{Scope: scope})
		r.say("first", "own"+recordFact)
		if got := r.say("second", "facts_read {}").Output; strings.Contains(got, "Known.") != shared {
			t.Errorf("in the scope %s a second conversation reads: %s", scope, got)
		}
		check(t, r.store.DeleteConversation(t.Context(), "first"))
		check(t, r.store.DeleteConversation(t.Context(), "second"))
		if left := len(r.read("first").History()); left > 0 != shared {
			t.Errorf("in the scope %s, %d entries outlive their conversation", scope, left)
		}
		check(t, r.store.DeleteInstance(t.Context(), "instance"))
		if left := len(r.read("first").History()); left > 0 {
			t.Errorf("in the scope %s, %d entries outlive their instance", scope, left)
		}
	}
}

func TestAHookIsItsOwnConversationsToCallUnlessThatIsDeleted(t *testing.T) {
	r := newRig(t, api.Guidance{Scope: api.ScopeInstance})
	var calls []string
	r.hook = func(_ context.Context, call api.Call, _ run.Host) (json.RawMessage, error) {
		if calls = append(calls, call.Run.ConversationID); call.Run.ConversationID == "first" {
			return nil, errors.New("not now")
		}
		return nil, nil
	}
	r.say("first", "own"+finishGoal)
	r.say("second", "goals_read {}")
	for _, want := range []string{"[{first home}]", "[]"} {
		owed, err := r.store.TakeOwedHooks(t.Context())
		check(t, err)
		expect(t, fmt.Sprint(owed), want)
	}
	check(t, r.store.DeleteConversation(t.Context(), "first"))
	r.say("second", "goals_read {}")
	expect(t, fmt.Sprint(calls), "[first second]")
}

func TestARunRecordsHowFarItReadWhatOthersWrote(t *testing.T) {
	r := newRig(t, api.Guidance{})
	r.say("c", "own"+recordFact)
	records, err := r.store.Records(t.Context(), r.say("c", "own"+recordFact).ID)
	check(t, err)
	reads := slices.DeleteFunc(records, func(record run.Record) bool { return record.Kind != guidance.RecordRead })
	if len(reads) != 1 {
		t.Fatalf("the run recorded %d reads", len(reads))
	}
	body, err := r.store.RecordBody(t.Context(), reads[0])
	check(t, err)
	expect(t, string(body), `"id":"c","step":1,"through":2`)
}

func TestAWorkerThatHasLostItsLeaseWritesNothing(t *testing.T) {
	r := newRig(t, api.Guidance{})
	over := r.say("c", "goals_read {}")
	w := &guidance.Write{Space: guidance.Space{Plugin: "home", Scope: api.ScopeConversation, ID: "c"}, After: 1, Entries: []json.RawMessage{[]byte(`{}`)}, Conversation: "c"}
	if _, err := r.store.Commit(t.Context(), run.Lease{RunID: over.ID, Epoch: 1}, &run.Change{Kept: w}); !errors.Is(err, run.ErrLeaseLost) || len(r.read("c").History()) != 1 {
		t.Errorf("the write gave the error %v", err)
	}
}

// Each writer, in a conversation of its own, records facts and counts up one answer, in a seeded order.
func TestConcurrentWritersLoseNothing(t *testing.T) {
	const writers, operations = 6, 20
	r := newRig(t, api.Guidance{Scope: api.ScopeInstance})
	r.say("setup", `form_update {"form":"tally","version":0,"action":"start","answers":[{"field":"n","value":0}]}`)
	var (
		mu                sync.Mutex
		facts             []string
		counts, conflicts int
		ready, done       sync.WaitGroup
	)
	ready.Add(writers)
	r.tool = func(ctx context.Context, call api.Call, host run.Host) (json.RawMessage, error) {
		var in struct{ Seed uint64 }
		err := json.Unmarshal(call.Input, &in)
		read := func() (state api.FormState) {
			output, readErr := host.Serve(ctx, api.HostCall{Op: api.OpFormsGet, Data: json.RawMessage(`{"form":"tally"}`)})
			state, _ = output.(api.FormState)
			err = errors.Join(err, readErr)
			return state
		}
		// All begin from one version, so that some must lose.
		state, random := read(), rand.New(rand.NewPCG(in.Seed, 9))
		ready.Done()
		ready.Wait()
		for i := 0; i < operations && err == nil; i++ {
			var n int
			err = json.Unmarshal(state.Fields[0].Value, &n)
			fact, request := "", api.HostCall{Op: api.OpFormsUpdate, Data: fmt.Appendf(nil, `{"form":"tally","version":%d,"action":"answer","answers":[{"field":"n","value":%d}]}`, state.Version, n+1)}
			if i > 0 && random.IntN(2) == 0 {
				fact = fmt.Sprint(in.Seed, "-", i)
				request = api.HostCall{Op: api.OpFactsRecord, Data: event.Marshal(api.FactRecord{Text: fact})}
			}
			_, writeErr := host.Serve(ctx, request)
			mu.Lock()
			switch refusal, _ := errors.AsType[*api.Error](writeErr); {
			case fact == "" && refusal != nil && refusal.Code == api.CodeConflict:
				conflicts++
			case writeErr != nil:
				err = writeErr
			case fact == "":
				counts++
			default:
				facts = append(facts, fact)
			}
			mu.Unlock()
			state = read()
		}
		return event.Marshal(api.Result{Content: api.Text("through")}), err
	}
	for seed := range writers {
		done.Go(func() {
			expect(t, r.say(fmt.Sprint("c", seed), fmt.Sprintf(`own {"seed":%d}`, seed)).Output, "through")
		})
	}
	done.Wait()

	var stored []string
	var last json.RawMessage
	history := r.read("setup").History()
	for _, e := range history {
		if e.Fact != nil {
			stored = append(stored, e.Fact.Text)
		} else if e.Form != nil {
			last = e.Form.Answers[0].Value
		}
	}
	slices.Sort(stored)
	slices.Sort(facts)
	if !slices.Equal(stored, facts) || string(last) != fmt.Sprint(counts) || conflicts < writers-1 {
		t.Errorf("%d of %d facts are stored, and the tally is %s after %d counts and %d conflicts", len(stored), len(facts), last, counts, conflicts)
	}
	page, err := r.store.Events(t.Context(), event.Query{Categories: []string{"guidance"}, Limit: 5000})
	check(t, err)
	if changed := slices.DeleteFunc(page.Events, func(e api.Event) bool { return e.Type != event.GuidanceChanged }); len(changed) != len(history) {
		t.Errorf("%d changes have %d events", len(history), len(changed))
	}
}
