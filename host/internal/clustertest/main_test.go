//go:build unix

package clustertest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"foundry/host/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// connect opens a project's database beside Foundry. The caller closes it.
func connect(p *rig.Project) *pgx.Conn {
	p.T.Helper()
	conn, err := pgx.Connect(context.Background(), p.Database)
	if err != nil {
		p.T.Fatal(err)
	}
	return conn
}

// column returns what a query selects from a project's database.
func column[T any](p *rig.Project, query string) []T {
	p.T.Helper()
	conn := connect(p)
	defer conn.Close(context.Background())
	rows, _ := conn.Query(context.Background(), query) // CollectRows reports it
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	if err != nil {
		p.T.Fatal(err)
	}
	return values
}
