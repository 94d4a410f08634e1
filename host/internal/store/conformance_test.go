package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/guidance"
	"foundry/host/internal/loop"
	"foundry/host/internal/run"
	"foundry/host/internal/schedule"
	"foundry/sdk/api"
)

func onEach(t *testing.T, test func(t *testing.T, s *Store)) {
	onBoth(t, func(t *testing.T, open func() *Store) { test(t, open()) })
}

// expectIDs compares one field of each item with what is wanted.
func expectIDs[T any](t testing.TB, field string, items []T, want ...string) {
	t.Helper()
	var values []string
	for _, item := range items {
		values = append(values, fmt.Sprint(reflect.ValueOf(item).FieldByName(field)))
	}
	if !slices.Equal(values, want) {
		t.Errorf("%s: got %q, want %q", field, values, want)
	}
}

func expectError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

// noise does not compress.
func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

func TestRunsAreListedAndSteered(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		sub := submission("c")
		sub.Run.Message, sub.Run.Owner, sub.Setup.Context = "Find École "+strings.Repeat("é", 3000), "ann", json.RawMessage(`{"a":1}`)
		first := claim(t, s, got(s.Submit(ctx, sub)).ID)
		child, other := delegate(t, s, first), submit(t, s, "d")
		a, b := first.Run.ID, child.Run.ID
		expect(t, "setup", string(got(s.Setup(ctx, a)).Context)+string(first.Setup.Context), `{"a":1}{"a":1}`)
		for _, c := range []struct {
			query RunQuery
			want  []string
		}{
			{RunQuery{}, []string{other, a}},
			{RunQuery{Before: other, Unfinished: true, Agent: "agent", InstanceID: "agent"}, []string{a}},
			{RunQuery{Owner: "ann", Status: run.Running, ConversationID: "c"}, []string{a}},
			{RunQuery{ParentRunID: a}, []string{b}},
			{RunQuery{IDPrefix: b[:len(b)-1]}, []string{b}},
			{RunQuery{IDSuffix: b[len(b)-6:]}, []string{b}},
			{RunQuery{IDSuffix: b[:len(b)-1]}, nil},
			{RunQuery{Search: "FIND École"}, []string{a}},
			{RunQuery{Search: "école"}, nil},
		} {
			c.query.Limit = 10
			expectIDs(t, "ID", got(s.Runs(ctx, c.query)), c.want...)
		}
		expect(t, "a brief message", len([]rune(got(s.Runs(ctx, RunQuery{Owner: "ann", Brief: true, Limit: 1}))[0].Message)), 2000)
		expect(t, "a bare run's message", got(s.BareRun(ctx, a)).Message, "")
		expectIDs(t, "ID", got(s.SubagentRuns(ctx, a, 10)), b)
		expectError(t, errOf(s.ClaimChild(ctx, run.Lease{RunID: a}, b)), run.ErrLeaseLost)

		later, steer := submission("c"), submission("c")
		later.Run.Owner, steer.Run.Owner, steer.Run.SteeredFrom = "ann", "ann", a
		stops := make(chan string, 2)
		defer s.Listen(TopicStop, func(id string) { stops <- id })()
		got(s.Submit(ctx, later))
		got(s.Submit(ctx, steer))
		expect(t, "the runs to stop", <-stops+<-stops, a+b)
		expectIDs(t, "ID", got(s.UnfinishedRuns(ctx, "c", 10)), a, steer.Run.ID, later.Run.ID)
		expect(t, "a second steer is refused", isConflict(errOf(s.Submit(ctx, steer))), true)
		expect(t, "another owner is refused", isConflict(errOf(s.Submit(ctx, submission("c")))), true)
		expect(t, "stop", got(s.Commit(ctx, first.Lease, new(settled(run.Cancelled)))), true)
		expectIDs(t, "ID", got(s.FinishedRuns(ctx, "c", 10)), a)
		h := got(s.Health(ctx))
		if h.Queued != 3 || h.Running != 1 || h.Bytes == 0 || h.LastSequence != 5 || h.Error != "" || !strings.HasSuffix(t.Name(), h.Database) {
			t.Errorf("the health is %+v", h)
		}
	})
}

func TestConversationIsBranchedAndErased(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		c := claim(t, s, submitWatched(t, s, "c"))
		id, history := c.Run.ID, guidance.Space{Plugin: "p", Scope: api.ScopeConversation, ID: "c"}
		delegate(t, s, c)
		call := []byte(`{"call":{"run":{"callId":"x"}}}`)
		commit(t, s, c.Lease, run.Change{
			Messages: []loop.Message{{Role: loop.RoleUser, Content: api.Text("1")}, {Role: loop.RoleUser, Content: api.Text("2")}},
			Records:  []run.Record{{Kind: "call", Hash: "h1", Body: call}, {Kind: "call", Hash: "h2"}, {Kind: run.RecordBlob, Hash: "h3", Body: []byte("kept")}, {Kind: run.RecordBlob, Hash: "h4"}},
			Doubts:   []run.Doubt{{Digest: "kept"}, {Digest: "gone"}, {Digest: "gone", Lifted: true}},
			Write:    &run.StateWrite{Space: space, Key: "k", Value: json.RawMessage("1")},
			Kept:     &guidance.Write{Space: history, Conversation: "c", Entries: []json.RawMessage{[]byte(`{"conversationId":"c"}`), []byte(`2`)}},
		})
		must(t, s.Aside(ctx, id, &run.Change{Write: &run.StateWrite{Space: space, Key: "new", Value: json.RawMessage("2")}}))
		expect(t, "history", len(got(s.History(ctx, "c"))), 2)
		expectIDs(t, "Position", got(s.Messages(ctx, "c", 1, false, 10)), "2")
		expectIDs(t, "Position", got(s.Messages(ctx, "c", 9, true, 10)), "2", "1")
		expect(t, "messages", got(s.MessagesThrough(ctx, c.Run)), 2)
		records := got(s.Records(ctx, id))
		expectIDs(t, "Hash", records, "h1", "h2", "h3", "h4")
		for i, want := range []string{string(call), "", "kept", ""} {
			expect(t, "a body", string(got(s.RecordBody(ctx, records[i]))), want)
		}
		expect(t, "an empty record", len(got(s.RunRecord(ctx, id, "call", "h2"))), 0)
		expect(t, "call records", fmt.Sprintf("%s", got(s.CallRecords(ctx, id, "call", []string{"x", "y"}))), "["+string(call)+"]")

		must(t, s.CreateBranch(ctx, Branch{ID: "b", From: "c", Entries: 1, Rewound: map[[2]string]json.RawMessage{{space.Plugin, "new"}: nil}}))
		heir := submit(t, s, "b")
		must(t, s.ShareRecords(ctx, heir, []string{"h3", "none"}))
		expect(t, "title", got(s.RenameConversation(ctx, "b", "B")).Title, "B")
		newest := got(s.Conversations(ctx, ConversationQuery{Limit: 1}))
		expectIDs(t, "ID", append(newest, got(s.Conversations(ctx, ConversationQuery{Before: newest[0].Cursor(), Agent: "agent", Limit: 9}))...), "b", "c")

		must(t, s.DeleteConversation(ctx, "c"))
		history.ID = "b"
		expect(t, "guidance", fmt.Sprintf("%s", got(s.GuidanceEntries(ctx, history, 0))), `[{"conversationId":"b"}]`)
		expectIDs(t, "Key", got(s.ListState(ctx, run.Space{Plugin: space.Plugin, Scope: space.Scope, ID: "b"}, "", "")).Entries, "k")
		expect(t, "doubts", [2]bool{got(s.InDoubt(ctx, heir, "kept")), got(s.InDoubt(ctx, heir, "gone"))}, [2]bool{true, false})
		expect(t, "a shared blob", string(got(s.Record(ctx, "h3"))), "kept")
		expectError(t, errOf(s.RecordBody(ctx, records[0])), run.ErrNotFound)
		expect(t, "the conversation is there", got(s.HasConversation(ctx, "c")), false)
		for table, want := range map[string]int{"conversations": 1, "runs": 1, "records": 1, "run_records": 1, "state": 1, "events": 1, "messages": 0, "subscriptions": 0} {
			expect(t, table, rowsOf(s, table), want)
		}
		expectError(t, errOf(s.Commit(ctx, c.Lease, &run.Change{})), run.ErrLeaseLost)
		expectError(t, s.Aside(ctx, id, &run.Change{}), run.ErrNotFound)
	})
}

func TestApprovalsStandExpireAndEndWithTheirRun(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		id, approval := waiting(t, s, "c")
		expect(t, "pending", got(s.PendingApproval(ctx, id)).ID, approval)
		a := got(s.Decide(ctx, approval, run.Decision{Verdict: run.AllowAlways, By: "ann"}))
		expect(t, "who decided", got(s.CallApproval(ctx, id, "call")).DecidedBy, "ann")
		expect(t, "allowed always", got(s.AlwaysAllowed(ctx, a)), true)
		expectIDs(t, "ID", got(s.Approvals(ctx, ApprovalQuery{Standing: true, RunID: id, ConversationID: "c", Limit: 9})), approval)
		must(t, s.Revoke(ctx, approval, "bob"))
		expect(t, "allowed after a revocation", got(s.AlwaysAllowed(ctx, a)), false)
		expectError(t, s.Revoke(ctx, approval, "bob"), run.ErrNotFound)

		c := claim(t, s, id)
		late := asking(c.Run)
		late.Approval.ExpiresAt = time.UnixMicro(1)
		commit(t, s, c.Lease, late)
		must(t, s.ExpireApprovals(ctx))
		// One that is asked inside a call ends when the run is claimed again, and when it ends.
		for range 2 {
			setLeases(t, s, true)
			c = claim(t, s, id)
			expect(t, "pending after a claim", rowsOf(s, `approvals WHERE status = 'pending'`), 0)
			request := asking(c.Run).Approval
			request.Kind = run.ApproveRequest
			commit(t, s, c.Lease, run.Change{Approval: request})
		}
		commit(t, s, c.Lease, settled(run.Failed))
		expectIDs(t, "Status", got(s.Questions(ctx, id, 9)), "allowed", "expired", "cancelled", "cancelled")
		expectIDs(t, "ID", got(s.Approvals(ctx, ApprovalQuery{After: approval, Limit: 1})), late.Approval.ID)
	})
}

func TestEventsAreSelectedAndOutlined(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		c := claim(t, s, submit(t, s, "c"))
		id := c.Run.ID
		expect(t, "a new cursor", got(s.Cursor(ctx, "reader")), 1)
		// PostgreSQL's JSON functions would refuse both.
		commit(t, s, c.Lease, run.Change{Events: []event.Draft{
			event.New(event.ToolStarted, json.RawMessage(`{"callId":"a\u0000b","input":"\ud800 Needle"}`)),
			event.New("operation.completed", json.RawMessage(`{"callId":"x","image":"hash","output":"\u0000"}`)),
		}})
		submit(t, s, "d")
		expect(t, "a known cursor", got(s.Cursor(ctx, "reader")), 1)
		expectIDs(t, "Sequence", got(s.Events(ctx, event.Query{RootRunID: id, Categories: []string{"run", "tool"}})).Events, "1", "2")
		expectIDs(t, "Sequence", got(s.Events(ctx, event.Query{ConversationID: "d", After: 1})).Events, "4")
		expectIDs(t, "Sequence", got(s.Events(ctx, event.Query{Owner: "ann"})).Events)
		expectIDs(t, "Sequence", got(s.EventsAt(ctx, id, []int64{3, 2, 4})), "2", "3")
		expectIDs(t, "Image", got(s.Screenshots(ctx, "c", 9)), "hash")
		expectIDs(t, "CallID", got(s.Outline(ctx, id, 0, "", 9)).Ties, "", "a\x00b", "x")
		expect(t, "found", fmt.Sprint(got(s.Outline(ctx, id, 0, "needle", 9)).Sequence), "[2]")
		expectIDs(t, "Sequence", got(s.MilestonesAfter(ctx, 1)).Events, "2", "4")
		for payloads, want := range map[bool]string{false: `{"callId":"a\u0000b"}`, true: `{"callId":"a\u0000b","input":"\ud800 Needle"}`} {
			var data string
			must(t, s.Milestones(ctx, id, 1, payloads, func(e api.Event) { data += string(e.Data) }))
			expect(t, "a milestone", data, want)
		}
	})
}

func TestDeliveryIsLeasedRetriedAndSettled(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		id := deliver(t, s, "c")
		old := got(s.ClaimDelivery(ctx, "hook"))
		old.Body = json.RawMessage(`"packed"`)
		must(t, errors.Join(s.HoldParcel(ctx, old), s.PackParcel(ctx, old), s.FailStrays(ctx, []string{"other"})))
		expect(t, "a stray", got(s.Delivery(ctx, old.ID)).Status, DeliveryFailed)
		expect(t, "retried", got(s.RetryDelivery(ctx, old.ID)).Status, DeliveryPending)
		expectError(t, s.HoldParcel(ctx, old), ErrParcelLost)
		p := got(s.ClaimDelivery(ctx, "hook"))
		expect(t, "the parcel", string(p.Body)+p.Event.Type, `"packed"`+event.RunCompleted)
		p.Status, p.NextAt = DeliveryDelivered, time.Time{}
		must(t, s.SettleParcel(ctx, p, &Attempt{Status: 200}))
		listed := got(s.Deliveries(ctx, DeliveryQuery{Name: "hook", RunID: id, Status: DeliveryDelivered, Limit: 9}))
		expectIDs(t, "Status", listed[0].Attempts, "200")
		expectIDs(t, "ID", got(s.Deliveries(ctx, DeliveryQuery{Before: listed[0].Cursor(), Limit: 9})))
		expectTypes(t, s, event.RunQueued, event.RunCompleted, event.DeliveryCompleted)

		sub, receipt := submission("d"), event.Receipt{Name: "in", EventID: "e"}
		sub.Trigger = receipt
		expect(t, "no receipts", got(s.Receipts(ctx, "in")), Receipts{})
		expect(t, "received", got(s.Submit(ctx, sub)).ID, got(s.ReceivedRun(ctx, receipt)).ID)
		expect(t, "the last receipt", got(s.Receipts(ctx, "in")).LastRunID, sub.Run.ID)
	})
}

func TestSchedulesInstancesAndTokensAreKept(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		ctx, later := t.Context(), time.Now().Add(time.Hour)
		a, b := timetable("a"), timetable("B")
		a.Source, b.Source = schedule.FromConfig, schedule.FromConfig
		must(t, s.FollowConfig(ctx, []schedule.Schedule{a, b}))
		got(s.AddSchedule(ctx, timetable("c"), Quota{}))
		expectIDs(t, "ID", got(s.Schedules(ctx, ScheduleQuery{Live: true, Limit: 9})), "B", "a", "c")
		must(t, s.DeferSchedule(ctx, schedule.Step{ID: "a"}, "why", later))
		must(t, s.PassOccurrences(ctx, schedule.Step{ID: "B", Skipped: 2, Next: later}))
		expectIDs(t, "ID", got(s.DueSchedules(ctx, time.Now(), 9)), "c")
		got(s.ChangeSchedule(ctx, "c", func(sc *schedule.Schedule) { sc.Paused = true }))
		expectIDs(t, "ID", got(s.DueSchedules(ctx, later, 9)), "a", "B")
		expect(t, "skipped", got(s.Schedule(ctx, "B")).Skipped, 2)
		must(t, errors.Join(s.DeleteSchedule(ctx, "a"), s.DeleteSchedule(ctx, "B")))
		expectIDs(t, "Paused", got(s.Schedules(ctx, ScheduleQuery{Limit: 9})), "true")

		for id, owner := range map[string]string{"agent": "", "ann's": "ann", "bob's": "bob"} {
			got(s.ChangeInstance(ctx, Instance{ID: id, Agent: "other", Owner: owner}, func(*Instance) error { return nil }))
		}
		expectIDs(t, "ID", got(s.Instances(ctx, InstanceQuery{VisibleTo: "ann", Limit: 9})), "agent", "ann's")
		submit(t, s, "c")
		expect(t, "an instance in use stays", isConflict(s.DeleteInstance(ctx, "agent")), true)
		must(t, errors.Join(s.DeleteConversation(ctx, "c"), s.DeleteInstance(ctx, "agent")))
		expect(t, "what is left", rowsOf(s, "schedules")+rowsOf(s, "instances"), 2)

		must(t, errors.Join(
			s.AddToken(ctx, Token{ID: "1", Hash: "h1", Kind: TokenNamed, Name: "ci"}),
			s.AddToken(ctx, Token{ID: "2", Hash: "h2", Parent: "1", ExpiresAt: later}),
			s.AddToken(ctx, Token{ID: "3", Hash: "h3", Kind: TokenNamed, Name: "old", ExpiresAt: time.UnixMicro(1)})))
		expectIDs(t, "Name", got(s.NamedTokens(ctx, "", 9)), "ci")
		expect(t, "a name is taken", isConflict(s.AddToken(ctx, Token{ID: "4", Hash: "h4", Kind: TokenNamed, Name: "ci"})), true)
		expect(t, "parent", got(s.Token(ctx, "h2")).Parent, "1")
		must(t, s.DeleteToken(ctx, "ci"))
		expectError(t, errOf(s.Token(ctx, "h2")), run.ErrNotFound)
	})
}

func TestAnyTextComesBackAsItWent(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		for _, text := range []string{"a\x00b", "a\x0100b", "\xff\xfe", "caf\xc3", "\xed\xa0\x80", "\ufffd", `\x00`, "\x01"} {
			expectError(t, errOf(s.Run(ctx, text)), run.ErrNotFound)
			expectError(t, errOf(s.Conversation(ctx, text)), run.ErrNotFound)
			sub := submission(text)
			sub.Run.Owner, sub.Run.Message, sub.IdempotencyKey = text, text, text
			c := claim(t, s, got(s.Submit(ctx, sub)).ID)
			data := json.RawMessage(`"` + text + `"`)
			commit(t, s, c.Lease, run.Change{Events: []event.Draft{{Type: "x", Data: data}}, Settle: &run.Settlement{Status: run.Failed, Output: text, Error: text}})
			r := got(s.Runs(ctx, RunQuery{Owner: text, Limit: 1}))[0]
			expect(t, "the run's texts", [4]string{r.ConversationID, r.Message, r.Output, r.Error}, [4]string{text, text, text, text})
			expect(t, "an event's data", string(got(s.Events(ctx, event.Query{RunID: r.ID})).Events[1].Data), string(data))
		}
		keys := []string{"\x00", "\x00\x00", "\x00a", "\x01", "\x02", "B", "_", "a", "a" + strings.Repeat("\x00", 511), "é"}
		for _, key := range slices.Backward(keys) {
			put(t, s, key, "1", nil)
		}
		expectIDs(t, "Key", got(s.ListState(ctx, space, "", "")).Entries, keys...)

		// Nothing bounds what a model calls its call.
		c, long := claim(t, s, submit(t, s, "c")), fmt.Sprintf("%x", noise(1, 10_000))
		ask := asking(c.Run)
		ask.Approval.CallID, ask.Approval.Tool = long, long
		commit(t, s, c.Lease, ask)
		got(s.Decide(ctx, got(s.CallApproval(ctx, c.Run.ID, long)).ID, run.Decision{Verdict: run.AllowAlways}))
	})
}

func TestPruneStopsOnceTheStoreFits(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		for i := range byte(6) {
			end := settled(run.Completed)
			end.Records = []run.Record{{Hash: fmt.Sprint(i), Body: noise(i, 1<<20)}}
			commit(t, s, claim(t, s, submit(t, s, fmt.Sprint(i))).Lease, end)
		}
		expect(t, "deleted while they are new", got(s.Prune(t.Context(), time.Hour, 0)), 0)
		age(t, s)
		expect(t, "deleted", got(s.Prune(t.Context(), 0, 4<<20)), 3)
		expect(t, "deleted the next time", got(s.Prune(t.Context(), 0, 4<<20)), 0)
		expectIDs(t, "ID", got(s.Conversations(t.Context(), ConversationQuery{Limit: 9})), "5", "4", "3")
	})
}

func TestBackupAndTheMarkOfFailureAreSQLitesOwn(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		id, dir := submit(t, s, "c"), t.TempDir()
		must(t, s.Condemn(id))
		expect(t, "the claim has a failure", claim(t, s, id).Failure != nil, s.Pool() == nil)
		if err := s.Backup(t.Context(), dir+"/"+FileName); s.Pool() == nil {
			must(t, errors.Join(err, errOf(openStore(t, dir).Run(t.Context(), id))))
		} else if err == nil || !strings.Contains(err.Error(), "pg_dump") || !strings.Contains(err.Error(), s.Place()) {
			t.Errorf("a backup gave %v", err)
		}
	})
}

func TestNodesBuildsAndHoldingsAreKept(t *testing.T) {
	onEach(t, func(t *testing.T, s *Store) {
		ctx := t.Context()
		must(t, errors.Join(s.Beat(ctx, Node{ID: "a", Works: true}), s.Beat(ctx, Node{ID: "b"}), s.Leave(ctx, "b")))
		expectIDs(t, "ID", got(s.Nodes(ctx)), "a")
		expectIDs(t, "Works", got(s.RecentNodes(ctx, time.Hour)), "true", "false")

		for _, build := range []string{"old", "new"} {
			must(t, s.Publish(ctx, "p", run.Record{Hash: build, Body: []byte("\x00" + build)}))
		}
		expect(t, "the build", got(s.PublishedHash(ctx, "p"))+string(got(s.Published(ctx, "p"))), "new\x00new")

		h := run.Holding{ConversationID: "c", RootID: "c", Place: run.Place{Node: "b", Process: "1", Folder: "f"}, Has: run.Resources{Browser: true}}
		commit(t, s, claim(t, s, submit(t, s, "c")).Lease, run.Change{Kept: h})
		h.Has = run.Resources{Files: true}
		must(t, errors.Join(s.AmendHolding(ctx, h), s.Inherit(ctx, "f", "a")))
		expect(t, "the holding", got(s.Holdings(ctx, "c"))[0], h)
		expect(t, "homes", fmt.Sprint(got(s.HeldIn(ctx, "f")), got(s.Homes(ctx, "c"))), "[c] [b a]")
	})
}
