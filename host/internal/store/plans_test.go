package store

import (
	"regexp"
	"strings"
	"testing"

	"foundry/host/internal/run"
)

// SQLite has no statistics, so the plans of an empty journal are those of a full one.
func TestARunsStatementsReadNoOtherRunsRows(t *testing.T) {
	t.Parallel()
	s, ctx := openStore(t, t.TempDir()), t.Context()
	id, approval := waiting(t, s, "approved")
	got(s.PendingApproval(ctx, id))
	got(s.Approvals(ctx, ApprovalQuery{RunID: id, Status: run.ApprovalPending, Limit: 1}))
	got(s.Approvals(ctx, ApprovalQuery{ConversationID: "approved", Status: run.ApprovalPending, Limit: 1}))
	got(s.Decide(ctx, approval, run.Decision{Verdict: run.AllowAlways}))
	c := claim(t, s, id)
	commit(t, s, delegate(t, s, c).Lease, settled(run.Completed))
	commit(t, s, c.Lease, settled(run.Completed))
	id, _ = waiting(t, s, "stopped")
	must(t, s.RequestStop(ctx, id))

	conns := []connection{s.read.connection}
	must(t, s.update(ctx, func(t *tx) error {
		conns = append(conns, t.connection)
		return nil
	}))
	var queries []string
	for _, conn := range conns {
		for query := range conn.(*sqliteConn).prepared.Range {
			queries = append(queries, query.(string))
		}
	}
	broad := regexp.MustCompile(`^SCAN |approvals_by_status`)
	for _, query := range queries {
		steps := got(list(s.read, func(r scanner) (step string, err error) {
			err = r.Scan(new(int), new(int), new(int), &step)
			return step, err
		}, `EXPLAIN QUERY PLAN `+query, make([]any, strings.Count(query, "$"))...))
		for _, step := range steps {
			if broad.MatchString(step) && step != "SCAN CONSTANT ROW" && step != "SCAN sqlite_sequence" {
				t.Errorf("%s, for %s", step, query)
			}
		}
	}
}
