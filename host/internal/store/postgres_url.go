package store

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// errBadURL quotes nothing, since a URL that cannot be read may have its password anywhere.
var errBadURL = errors.New("the database's URL cannot be used; write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, " +
	"with any @ / ? # % or space in the password percent-encoded, and check its parameters and the files that they name")

func parseURL(url string) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	credentials, after, hasUser := strings.Cut(rest, "@")
	if scheme != "postgres" && scheme != "postgresql" || hasUser && (strings.ContainsAny(credentials, "/?#") || strings.Contains(after, "@")) {
		return nil, errBadURL
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errBadURL
	}
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = defaultConnections
	} else if config.MaxConns < 2*writers {
		return nil, fmt.Errorf("the database's URL has a pool_max_conns below %d; raise it", 2*writers)
	}
	conn := config.ConnConfig
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "foundry"
	}
	config.PingTimeout = connectTimeout
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		return conn.PgConn().Exec(ctx, sessionSettings).Close()
	}
	return config, nil
}

func placeOf(config *pgxpool.Config) string {
	c := config.ConnConfig
	return "PostgreSQL at " + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database
}

// PasswordOf returns the password that a database's URL stands for, which is a secret also without the rest.
func PasswordOf(url string) string {
	config, err := parseURL(url)
	if err != nil {
		return ""
	}
	return config.ConnConfig.Password
}

// DescribePostgres says how the database of a URL stands, and changes nothing in it.
func DescribePostgres(ctx context.Context, url string) (string, error) {
	config, err := parseURL(url)
	if err != nil {
		return "", err
	}
	p := &postgres{place: placeOf(config)}
	if p.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return "", err
	}
	defer p.pool.Close()
	release, format, err := p.inspect(ctx)
	if err != nil {
		return "", fmt.Errorf("cannot use %s: %w", p.place, advise(err))
	}
	if format == 0 {
		release += "; no journal there yet"
	}
	return p.place + " (version " + release + ")", nil
}

// advise adds the remedy to a failure to open the database.
func advise(err error) error {
	switch code := codeOf(err); {
	case code == codeNoDatabase:
		return fmt.Errorf("%w; make it with createdb", err)
	case code == codeNoSchema:
		return fmt.Errorf("%w; make the schema that search_path names, with the URL's user as its owner", err)
	case code == codeWrongPassword:
		return fmt.Errorf("%w; check the user and the password in the URL", err)
	case code == codeNoPrivilege:
		return fmt.Errorf("%w; make the URL's user the owner of the database", err)
	case isOutage(err):
		return fmt.Errorf("%w; check the URL, and that the server is running and admits this machine", err)
	}
	return err
}
