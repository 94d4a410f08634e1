package store

import (
	"encoding/json"
	"regexp"
	"strings"

	"foundry/host/internal/event"
)

// dialect is the SQL that the two databases cannot share.
type dialect struct {
	name string
	// head selects the sequence of the newest event.
	head string
	// size selects [Health.Bytes].
	size string
	// readsJSON says that SQL may look into JSON. PostgreSQL refuses a whole document
	// for one \u0000 or half a surrogate pair, so there it is read in Go.
	readsJSON bool
}

var sqliteDialect = &dialect{
	name:      "sqlite",
	head:      `SELECT COALESCE(MAX(seq), 0) FROM sqlite_sequence WHERE name = 'events'`,
	size:      `SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`,
	readsJSON: true,
}

var postgresDialect = &dialect{
	name: "postgres",
	head: `SELECT head FROM event_counter WHERE one`,
	size: `SELECT (` + strings.Join([]string{
		weigh("records", "body"), weigh("run_records", `COALESCE(body, '')`), weigh("events", "data"), weigh("messages", "body"),
		weigh("state", "value"), weigh("approvals", "input"),
		weigh("run_texts", "context", "instance_context", "output", "message", "assembly", "setup"),
	}, ` + `) + `)::bigint`,
}

// weigh estimates the bytes of a table from the rows in 500 of its pages, since PostgreSQL's files do not
// shrink as rows go. A row counts as its large columns, uncompressed, and 256 bytes for the rest and its indexes.
func weigh(table string, columns ...string) string {
	percent := `LEAST(100, 100.0 * 500 * 8192 / GREATEST(pg_relation_size('` + table + `'), 1))`
	return `(SELECT COALESCE(SUM(256 + octet_length(` + strings.Join(columns, `) + octet_length(`) + `)), 0) * 100 / ` + percent +
		` FROM ` + table + ` TABLESAMPLE SYSTEM (` + percent + `) REPEATABLE (0))`
}

var spellings = []struct {
	sqlite   *regexp.Regexp
	postgres string
}{
	// Hints to SQLite's planner. A + keeps a column's index from being used.
	{regexp.MustCompile(` INDEXED BY \w+`), ``},
	{regexp.MustCompile(`CROSS JOIN`), `JOIN`},
	{regexp.MustCompile(`\+([a-z][\w.]*)`), `($1 || '')`},

	{regexp.MustCompile(`IN \(SELECT value FROM json_each\((\$\d+)\)\)`), `= ANY($1)`},
	{regexp.MustCompile(`\binstr\(`), `strpos(`},
	{regexp.MustCompile(`\blower\((\$\d+)\)`), `lower($1 COLLATE "C")`},
	{regexp.MustCompile(`\bx''`), `''::bytea`},
}

// translate spells a statement for PostgreSQL.
func translate(query string) string {
	for _, s := range spellings {
		query = s.sqlite.ReplaceAllString(query, s.postgres)
	}
	return query
}

// without scans a JSON object, and drops some of its fields.
type without struct {
	into   *json.RawMessage
	fields []string
}

func (w without) Scan(src any) error {
	var object map[string]json.RawMessage
	if err := (decoded{&object}).Scan(src); err != nil || object == nil {
		return decoded{w.into}.Scan(src)
	}
	for _, field := range w.fields {
		delete(object, field)
	}
	*w.into = event.Marshal(object)
	return nil
}
