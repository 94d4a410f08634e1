package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"foundry/host/internal/ids"
	"foundry/host/internal/run"
)

const (
	postgresLease = 10 * time.Second
	// patience is how long a call waits for a database that is out of reach. A worker's commit
	// waits longer, since it may hold the result of a call that cannot be made again.
	patience       = 10 * time.Second
	commitPatience = time.Minute
	// connectTimeout and answerTimeout bound the waits on a connection that has died in silence.
	connectTimeout = 5 * time.Second
	answerTimeout  = 35 * time.Second

	defaultConnections = 16
	// writers is how many groups a node has under way, so that their round trips overlap.
	writers = 2
)

// sessionSettings keep a node that has stopped from holding locks for as long as a lease.
// Every query has an index, which a plan made while its table was small would else go without.
const sessionSettings = `
	SET idle_in_transaction_session_timeout = '3s'; SET lock_timeout = '4s'; SET statement_timeout = '30s';
	SET default_transaction_isolation = 'read committed'; SET client_encoding = 'UTF8';
	SET enable_seqscan = off; SET jit = off`

// postgres is a journal that many nodes share.
type postgres struct {
	pool *pgxpool.Pool
	// place names the database, without its password.
	place string
	// id tells this store's messages and receipts from those of others.
	id string
	// skew is how far the database's clock is ahead of this machine's.
	skew  atomic.Int64
	ready atomic.Pointer[ReadyHook]
	hear  func(message)
}

// OpenPostgres opens the journal in the database of a URL, and migrates it as needed.
// No error holds the URL's password.
func OpenPostgres(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	p := &postgres{place: placeOf(config), id: ids.New("store")}
	s, err := p.open(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("cannot open the journal in %s: %w", p.place, advise(err))
	}
	return s, nil
}

func (p *postgres) open(ctx context.Context, config *pgxpool.Config) (_ *Store, err error) {
	if p.pool, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		return nil, err
	}
	s := newStore(postgresLease, func() error {
		p.pool.Close()
		return nil
	})
	s.postgres, s.read = p, &statements{pgReader{s}, postgresDialect, p.now}
	p.hear = s.hear
	var listening *pgconn.PgConn
	if err = s.migratePostgres(ctx); err == nil {
		_, err = p.poll(ctx)
	}
	if err == nil {
		listening, err = p.subscribe(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	for i := range writers {
		w := &pgWriter{store: s, id: p.id + "/" + strconv.Itoa(i)}
		s.running.Go(func() { s.writeLoop(w.commit) })
	}
	s.running.Go(func() { s.listen(listening) })
	s.running.Go(s.watchPostgres)
	return s, nil
}

// Place says where the journal is, for people: its folder, or its database without the password.
func (s *Store) Place() string {
	if s.postgres != nil {
		return s.postgres.place
	}
	return s.sqlite.dir
}

// Pool returns the connections to PostgreSQL, and nil on SQLite.
func (s *Store) Pool() *pgxpool.Pool {
	if s.postgres == nil {
		return nil
	}
	return s.postgres.pool
}

func (p *postgres) now() time.Time { return time.Now().Add(time.Duration(p.skew.Load())) }

// acquire returns a connection, whose error is always worth another try.
func (p *postgres) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := p.pool.Acquire(ctx)
	if err != nil {
		return nil, outage{err}
	}
	return conn, nil
}

// outage is the error of a connection that was lost, or could not be made.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// Error is one line. pgx has a heading, and then one for each address, with TLS and without.
func (o outage) Error() string {
	lines := slices.Compact(strings.Split(o.error.Error(), "\n\t"))
	lines = lines[min(1, len(lines)-1):]
	// That a server has no TLS is not the cause if it was tried without as well.
	if causes := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.HasSuffix(line, "server refused TLS connection") }); len(causes) > 0 {
		lines = causes
	}
	return strings.Join(lines, "; ")
}

func isOutage(err error) bool {
	_, ok := errors.AsType[outage](err)
	return ok
}

// The SQLSTATE codes that are told apart.
const (
	codeReadOnly      = "25006"
	codeWrongPassword = "28P01"
	codeNoDatabase    = "3D000"
	codeNoSchema      = "3F000"
	codeDeadlock      = "40P01"
	codeNoPrivilege   = "42501"
	codeDiskFull      = "53100"
	codeTooLarge      = "54000"
	codeLockTimeout   = "55P03"
	codeCancelled     = "57014"
)

func codeOf(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// passing reports whether the same may succeed if it is tried again.
func passing(err error) bool {
	code := codeOf(err)
	return isOutage(err) || code == codeDeadlock || code == codeLockTimeout || code == codeCancelled
}

// backoff is the pause before another try.
func backoff(tries int) time.Duration {
	return min(time.Millisecond<<min(2*tries, 10), 250*time.Millisecond)
}

// unavailable does not wrap its cause, which could pass for a timeout of the caller's own.
func (p *postgres) unavailable(cause error) error {
	return fmt.Errorf("cannot use the journal in %s: %w (%s); nothing stored is lost", p.place, run.ErrUnavailable, cause.Error())
}

// explain gives PostgreSQL's own failures their place and their remedy.
func (p *postgres) explain(err error) error {
	switch code := codeOf(err); {
	case passing(err):
		return p.unavailable(err)
	case code == "":
		return err
	case code == codeDiskFull:
		return fmt.Errorf("cannot write the journal in %s: %w (%w); free some space there, and nothing stored is lost", p.place, ErrFull, err)
	case code == codeTooLarge:
		return run.Invalidf("an id or a key is too long for the journal; use one of less than 2,000 bytes")
	default:
		return fmt.Errorf("cannot use the journal in %s: %w", p.place, err)
	}
}
