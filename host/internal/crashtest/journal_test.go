package crashtest

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver
	_ "modernc.org/sqlite"             // the "sqlite" driver

	"foundry/host/internal/rig"
)

func journalPath(p *rig.Project) string { return filepath.Join(p.Dir, ".foundry", "foundry.db") }

// openJournal opens the journal beside Foundry. The caller closes it.
func openJournal(p *rig.Project) *sql.DB {
	p.T.Helper()
	path := "/" + strings.TrimPrefix(filepath.ToSlash(journalPath(p)), "/")
	driver, source := "sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&_pragma=busy_timeout(1000)"}).String()
	if p.Database != "" {
		driver, source = "pgx", p.Database
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		p.T.Fatal(err)
	}
	return db
}

// onFile skips a test of SQLite's file when the journal is in PostgreSQL.
func onFile(p *rig.Project) *rig.Project {
	if p.Database != "" {
		p.T.Skip("this test is of SQLite's file")
	}
	return p
}

// checkIntegrity is for SQLite, whose file the killed process was writing.
func checkIntegrity(p *rig.Project) {
	p.T.Helper()
	if p.Database != "" {
		return
	}
	db := openJournal(p)
	defer db.Close()
	var verdict string
	var dangling int
	err := db.QueryRow(`SELECT (SELECT group_concat(integrity_check, '; ') FROM pragma_integrity_check), (SELECT COUNT(*) FROM pragma_foreign_key_check)`).
		Scan(&verdict, &dangling)
	if err != nil || verdict != "ok" || dangling > 0 {
		p.T.Errorf("the journal's integrity is %q, with %d dangling rows (error: %v)", verdict, dangling, err)
	}
}
