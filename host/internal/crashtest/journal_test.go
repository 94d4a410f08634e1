package crashtest

import (
	"database/sql"
	"net/url"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the "sqlite" driver

	"foundry/host/internal/rig"
)

func journalPath(p *rig.Project) string { return filepath.Join(p.Dir, ".foundry", "foundry.db") }

// openJournal opens the journal beside Foundry. The caller closes it.
func openJournal(p *rig.Project) *sql.DB {
	p.T.Helper()
	path := "/" + strings.TrimPrefix(filepath.ToSlash(journalPath(p)), "/")
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "mode=rw&_pragma=busy_timeout(1000)"}).String())
	if err != nil {
		p.T.Fatal(err)
	}
	return db
}

func checkIntegrity(p *rig.Project) {
	p.T.Helper()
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
