package testenv

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// DatabaseURL returns the FOUNDRY_DATABASE_URL of a test that runs on either database: that of
// an empty one if FOUNDRY_TEST_STORE is "postgres", and else none.
func DatabaseURL(t testing.TB) string {
	t.Helper()
	switch store := os.Getenv("FOUNDRY_TEST_STORE"); store {
	case "postgres":
		return Postgres(t)
	case "", "sqlite":
	default:
		t.Fatalf("FOUNDRY_TEST_STORE is sqlite or postgres, not %q", store)
	}
	return ""
}

var shared struct {
	once   sync.Once
	server *PostgresServer
	err    error
}

// Postgres returns the URL of an empty database, on a server that the tests of one binary share.
func Postgres(t testing.TB) string {
	t.Helper()
	bin := postgresPrograms(t)
	shared.once.Do(func() { shared.server, shared.err = newPostgres(bin, "fsync = off\nfull_page_writes = off\n") })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	url, name := shared.server.create(t)
	t.Cleanup(func() {
		if err := shared.server.exec(`DROP DATABASE ` + name + ` WITH (FORCE)`); err != nil {
			t.Error(err)
		}
	})
	return url
}

// Dump returns all the rows of a database, for a test to search.
func Dump(t testing.TB, url string) string {
	t.Helper()
	rows, err := client(postgresPrograms(t), "pg_dump", url, "--data-only")
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

// client runs one of PostgreSQL's programs on a database. Bytes that are text are shown as such.
func client(bin, program, url string, args ...string) (string, error) {
	cmd := exec.Command(filepath.Join(bin, program), append(args, "--dbname", url)...)
	cmd.Env = append(os.Environ(), "PGOPTIONS=-c bytea_output=escape", "PGCONNECT_TIMEOUT=60")
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return string(output), nil
}

// PostgresServer is a real server on loopback. It and its files are gone when the test
// binary ends, even by a kill.
type PostgresServer struct {
	bin, dir, address, password string
	keeper                      *exec.Cmd
	orders                      io.WriteCloser
	answers                     io.Reader
	databases                   atomic.Int64
}

// StartPostgres starts a server of the test's own, which it may stop and start again.
func StartPostgres(t testing.TB) *PostgresServer {
	t.Helper()
	s, err := newPostgres(postgresPrograms(t), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.close)
	return s
}

// Database returns the URL of a new, empty database.
func (s *PostgresServer) Database(t testing.TB) string {
	t.Helper()
	url, _ := s.create(t)
	return url
}

// Stop ends the server as a crash would.
func (s *PostgresServer) Stop(t testing.TB) {
	t.Helper()
	if err := s.order("stop"); err != nil {
		t.Fatal(err)
	}
}

// Start starts a server that was stopped, on the same port, and waits until it answers.
func (s *PostgresServer) Start(t testing.TB) {
	t.Helper()
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
}

// postgresPrograms returns the folder of the server's programs, which Debian keeps off PATH.
func postgresPrograms(t testing.TB) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("this test starts PostgreSQL, which it can do only on Unix")
	}
	Program(t, "sh")
	Program(t, "rm")
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if _, err := exec.LookPath("initdb"); err != nil && len(debian) > 0 {
		return filepath.Dir(slices.Max(debian))
	}
	initdb, err := filepath.EvalSymlinks(Program(t, "initdb"))
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Dir(initdb)
}

// keeperScript obeys the lines of its input, and answers each with one. When the input ends,
// which the system sees to however the test binary does, it clears up.
const keeperScript = `
trap '' PIPE
stop() { [ -z "$pid" ] || { kill -QUIT "$pid"; wait "$pid"; }; pid=; }
while read -r order; do
	case $order in
	init) "$1/initdb" --no-sync --no-locale --encoding UTF8 --username foundry --auth md5 --pwfile password data >>log 2>&1 &&
		cat settings >>data/postgresql.conf ;;
	start) [ -n "$pid" ] && kill -0 "$pid" || { "$1/postgres" -D data </dev/null >>log 2>&1 & pid=$!; } ;;
	stop) stop ;;
	esac
	echo $?
done
stop
cd / && rm -rf "$2"`

func newPostgres(bin, settings string) (_ *PostgresServer, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	// Streamed text is held back where it could begin a secret, so the password's start is fixed.
	s := &PostgresServer{bin: bin, address: listener.Addr().String(), password: "PASSWORD" + rand.Text()}
	if s.dir, err = os.MkdirTemp("", "foundry-postgres-"); err != nil {
		return nil, err
	}
	settings += fmt.Sprintf("listen_addresses = '127.0.0.1'\nport = %d\nunix_socket_directories = ''\nmax_connections = 400\n", listener.Addr().(*net.TCPAddr).Port)
	s.keeper = exec.Command("sh", "-c", keeperScript, "postgres-keeper", bin, s.dir)
	s.keeper.Dir = s.dir
	var pipes [2]error
	s.orders, pipes[0] = s.keeper.StdinPipe()
	s.answers, pipes[1] = s.keeper.StdoutPipe()
	// The folder is private, so its files need not be.
	if err = errors.Join(pipes[0], pipes[1],
		os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.password), 0o644),
		os.WriteFile(filepath.Join(s.dir, "settings"), []byte(settings), 0o644),
		unprivileged(s.keeper, s.dir)); err == nil {
		err = s.keeper.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err = s.order("init"); err == nil {
		_ = listener.Close() // it has kept the port until now
		err = s.start()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *PostgresServer) close() {
	_ = s.orders.Close()
	_ = s.keeper.Wait()
}

func (s *PostgresServer) order(order string) error {
	var status int
	_, err := fmt.Fprintln(s.orders, order)
	if err == nil {
		_, err = fmt.Fscanln(s.answers, &status)
	}
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	return s.explain(order, err)
}

func (s *PostgresServer) explain(step string, err error) error {
	if err == nil {
		return nil
	}
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return fmt.Errorf("PostgreSQL: %s: %w\n%s", step, err, strings.TrimSpace(string(log[max(0, len(log)-2000):])))
}

// start orders a start until the server answers, since another's connection may have the port for a moment.
func (s *PostgresServer) start() error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err := s.order("start"); err != nil {
			return err
		}
		if err := s.exec(`SELECT 1`); err == nil || time.Now().After(deadline) {
			return s.explain("start", err)
		}
	}
}

func (s *PostgresServer) url(database string) string {
	return "postgres://foundry:" + s.password + "@" + s.address + "/" + database + "?sslmode=disable"
}

func (s *PostgresServer) create(t testing.TB) (url, name string) {
	t.Helper()
	name = fmt.Sprint("test", s.databases.Add(1))
	if err := s.exec(`CREATE DATABASE ` + name); err != nil {
		t.Fatal(err)
	}
	return s.url(name), name
}

func (s *PostgresServer) exec(statement string) error {
	_, err := client(s.bin, "psql", s.url("postgres"), "--no-psqlrc", "--command", statement)
	return err
}
