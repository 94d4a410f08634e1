package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"foundry/host/internal/store"
)

// DatabaseVariable holds the URL of a journal in PostgreSQL.
const DatabaseVariable = "FOUNDRY_DATABASE_URL"

var errNoDataDir = errors.New("there is no home folder to keep the journal in; pass --data DIR")

// databaseURL is empty when the journal is in the data folder.
func (p *Project) databaseURL() string {
	if p.system.scratch {
		return ""
	}
	return strings.TrimSpace(p.Getenv(DatabaseVariable))
}

// openStore opens the project's journal, in PostgreSQL or else in the data folder.
func (p *Project) openStore(ctx context.Context) (*store.Store, error) {
	url := p.databaseURL()
	if url == "" {
		return store.Open(ctx, p.DataDir)
	}
	journal, err := store.OpenPostgres(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", DatabaseVariable, err)
	}
	// The folder still has what belongs to this machine, such as browsers' profiles.
	if err := store.MakeFolder(p.DataDir); err != nil {
		_ = journal.Close()
		return nil, fmt.Errorf("cannot make the data folder: %w; choose another with --data", err)
	}
	return journal, nil
}

// diagnoseDatabase connects to PostgreSQL, and changes nothing there.
func (p *Project) diagnoseDatabase(ctx context.Context) []Diagnosis {
	url := p.databaseURL()
	if url == "" {
		return nil
	}
	detail, err := store.DescribePostgres(ctx, url)
	return []Diagnosis{diagnose("Project", "database", detail, err)}
}

// HasJournal reports whether anything may have been stored yet.
func (p *Project) HasJournal() bool {
	_, err := os.Stat(filepath.Join(p.DataDir, store.FileName))
	return p.databaseURL() != "" || p.DataDir != "" && !errors.Is(err, os.ErrNotExist)
}
