package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// checksum stands for a table's rows in any order: it is the sum of their hashes.
type checksum struct {
	rows int64
	sum  [sha256.Size / 8]uint64
}

// add takes a row of nils, int64s, strings and bytes.
func (c *checksum) add(row []any) {
	h := sha256.New()
	for _, value := range row {
		switch value := value.(type) {
		case string:
			fmt.Fprintf(h, "t%d:%s", len(value), value)
		case []byte:
			fmt.Fprintf(h, "b%d:", len(value))
			h.Write(value)
		default:
			fmt.Fprintf(h, "%T:%[1]v;", value)
		}
	}
	hash := h.Sum(nil)
	for i := range c.sum {
		c.sum[i] += binary.BigEndian.Uint64(hash[8*i:])
	}
	c.rows++
}

// copyTable streams a table, with one row in memory, and returns the checksum of what SQLite holds.
func copyTable(ctx context.Context, from *moveSource, tx pgx.Tx, t movedTable) (sent checksum, err error) {
	rows, err := from.conn.QueryContext(ctx, t.selectAll())
	if err != nil {
		return sent, err
	}
	defer rows.Close()
	row, into := make([]any, len(t.columns)), make([]any, len(t.columns))
	for i := range row {
		into[i] = &row[i]
	}
	_, err = tx.CopyFrom(ctx, pgx.Identifier{t.name}, t.columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		sent.add(row)
		for i, value := range row {
			switch value := value.(type) {
			case string:
				row[i] = escapeText(value)
			case []byte:
				if value == nil { // empty, which pgx would take for NULL
					row[i] = []byte{}
				}
			}
		}
		return row, nil
	}))
	return sent, err
}

// sumTable returns the checksum of a table in PostgreSQL, with its values as the store would read them.
func sumTable(ctx context.Context, tx pgx.Tx, t movedTable) (stored checksum, err error) {
	rows, err := tx.Query(ctx, t.selectAll(), pgx.QueryResultFormats{pgx.BinaryFormatCode})
	if err != nil {
		return stored, err
	}
	defer rows.Close()
	row := make([]any, len(t.columns))
	for rows.Next() {
		for i, raw := range rows.RawValues() {
			row[i] = decodeValue(rows.FieldDescriptions()[i].DataTypeOID, raw)
		}
		stored.add(row)
	}
	return stored, rows.Err()
}
