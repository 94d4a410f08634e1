package store

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// escape begins what PostgreSQL's TEXT cannot hold, which is NUL and invalid UTF-8.
// JSON never has it bare, and other text seldom.
const escape = '\x01'

// escapeText makes any string fit for TEXT. Valid UTF-8 keeps its order and its prefixes.
func escapeText(s string) string {
	if strings.IndexByte(s, 0) < 0 && strings.IndexByte(s, escape) < 0 && utf8.ValidString(s) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r <= escape || r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&b, "%c%02x", escape, s[0])
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

// unescapeText undoes escapeText. It drops an escape that substr has cut short.
func unescapeText(s string) string {
	if strings.IndexByte(s, escape) < 0 {
		return s
	}
	var b strings.Builder
	for {
		plain, rest, _ := strings.Cut(s, string(escape))
		if b.WriteString(plain); len(rest) < 2 {
			return b.String()
		}
		n, _ := strconv.ParseUint(rest[:2], 16, 8)
		b.WriteByte(byte(n))
		s = rest[2:]
	}
}

// encodeArguments gives arguments their types and their binary form. Nil is a NULL of TEXT.
func encodeArguments(codecs *pgtype.Map, args []any) (types []uint32, values [][]byte, err error) {
	types, values = make([]uint32, len(args)), make([][]byte, len(args))
	for i := 0; i < len(args) && err == nil; i++ {
		switch arg := args[i].(type) {
		case nil:
			types[i] = pgtype.TextOID
		case []byte:
			types[i], values[i] = pgtype.ByteaOID, arg
		case set[int64]:
			types[i] = pgtype.Int8ArrayOID
			values[i], err = codecs.Encode(types[i], pgtype.BinaryFormatCode, append([]int64{}, arg...), nil)
		case set[string]:
			escaped := make([]string, len(arg))
			for j, s := range arg {
				escaped[j] = escapeText(s)
			}
			types[i] = pgtype.TextArrayOID
			values[i], err = codecs.Encode(types[i], pgtype.BinaryFormatCode, escaped, nil)
		default:
			switch v := reflect.ValueOf(arg); {
			case v.Kind() == reflect.String:
				types[i], values[i] = pgtype.TextOID, append([]byte{}, escapeText(v.String())...)
			case v.CanInt():
				types[i], values[i] = pgtype.Int8OID, binary.BigEndian.AppendUint64(nil, uint64(v.Int()))
			default:
				err = fmt.Errorf("store: an argument of type %T", arg)
			}
		}
	}
	return types, values, err
}

// pgRow scans a row as database/sql does one of SQLite's.
type pgRow struct{ *pgconn.ResultReader }

func (r pgRow) Scan(dest ...any) error {
	fields, values := r.FieldDescriptions(), r.Values()
	if len(dest) != len(values) {
		return fmt.Errorf("store: %d columns for %d values", len(values), len(dest))
	}
	for i, raw := range values {
		if err := assign(dest[i], decodeValue(fields[i].DataTypeOID, raw)); err != nil {
			return fmt.Errorf("cannot read the column %s: %w", fields[i].Name, err)
		}
	}
	return nil
}

// decodeValue returns nil, an int64, a string or bytes. As in SQLite, a truth is 0 or 1.
func decodeValue(oid uint32, raw []byte) any {
	switch {
	case raw == nil:
		return nil
	case oid == pgtype.Int8OID:
		return int64(binary.BigEndian.Uint64(raw))
	case oid == pgtype.Int4OID:
		return int64(int32(binary.BigEndian.Uint32(raw)))
	case oid == pgtype.BoolOID:
		return int64(raw[0])
	case oid == pgtype.TextOID:
		return unescapeText(string(raw))
	default:
		return bytes.Clone(raw)
	}
}

func assign(dest, value any) error {
	if s, ok := dest.(sql.Scanner); ok {
		return s.Scan(value)
	}
	into := reflect.ValueOf(dest).Elem()
	switch value := value.(type) {
	case int64:
		if into.Kind() == reflect.Bool {
			into.SetBool(value != 0)
			return nil
		}
		if into.CanInt() {
			into.SetInt(value)
			return nil
		}
	case string:
		if into.Kind() == reflect.String {
			into.SetString(value)
			return nil
		}
	case []byte:
		if into.Kind() == reflect.Slice {
			into.SetBytes(value)
			return nil
		}
	}
	return fmt.Errorf("%T does not go into %T", value, dest)
}
