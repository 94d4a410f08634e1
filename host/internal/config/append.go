package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"foundry/host/internal/terminal"
)

// AddPlugin writes a table at the end of the config at path, which it makes if need be.
// Every byte that is there stays. The notes become comments in the table.
func AddPlugin(path, key string, p Plugin, notes []string) error {
	if !keyPattern.MatchString(key) {
		return fmt.Errorf("a plugin's key is 1 to 64 letters, digits, dashes and underscores, which %.80q is not; choose another with --name", key)
	}
	lines := slices.Concat([]string{"[plugins." + key + "]"}, p.Lines(filepath.Dir(path)))
	for _, note := range notes {
		lines = append(lines, "# "+terminal.Line(note, 1000))
	}
	table := strings.Join(lines, "\n") + "\n"
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	data = appendTable(data, table)
	// The parser lets a table be added to one that was written inline, though TOML does not.
	next := &File{Path: path, text: normalize(data)}
	if err = next.decode(); err == nil {
		err = next.check()
	}
	if _, added := next.Plugins[key]; err == nil && (!added || inlinePlugins.MatchString(beforeTables(next.text))) {
		err = errors.New("its plugins are not written as tables")
	} else if len(data) > maxFileBytes {
		err = fmt.Errorf("it would be larger than %d MiB", maxFileBytes>>20)
	}
	if err != nil {
		return fmt.Errorf("cannot add to %s (%w); nothing was changed, so write this into it yourself:\n\n%s", path, err, table)
	}
	return replaceFile(path, data)
}

var (
	inlinePlugins = regexp.MustCompile(`(?m)^\s*["']?plugins["']?\s*=`)
	tableHeader   = regexp.MustCompile(`(?m)^\s*\[`)
)

func beforeTables(text string) string { return tableHeader.Split(text, 2)[0] }

// appendTable uses the line ends that most of the file has, after one blank line.
func appendTable(data []byte, table string) []byte {
	text := normalize(data)
	if last := strings.TrimRight(text, " \t"); text != "" && !strings.HasSuffix(text, "\n") {
		table = "\n\n" + table
	} else if last != "" && !strings.HasSuffix(last, "\n\n") {
		table = "\n" + table
	}
	if 2*bytes.Count(data, []byte("\r\n")) > bytes.Count(data, []byte("\n")) {
		table = strings.ReplaceAll(table, "\n", "\r\n")
	}
	return append(data, table...)
}

// replaceFile leaves the old content or the new, and keeps the file's mode and any link to it.
func replaceFile(path string, data []byte) error {
	mode := fs.FileMode(0o644)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if info, err := os.Stat(path); err == nil {
		if mode = info.Mode().Perm(); mode&0o200 == 0 {
			return fmt.Errorf("%s is read-only; make it writable, and try again", path)
		}
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".foundry-toml-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close(), os.Chmod(f.Name(), mode)); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return os.Rename(f.Name(), path)
}

// Lines writes the source, the pin, the settings and the grants of a plugin as TOML,
// with the paths that are in dir relative to it.
func (p Plugin) Lines(dir string) []string {
	var lines []string
	add := func(key string, present bool, value string) {
		if present {
			lines = append(lines, key+" = "+value)
		}
	}
	place := func(path string) string {
		if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsAbs(path) && filepath.IsLocal(relative) {
			path = strings.TrimSuffix("./"+filepath.ToSlash(relative), "/.")
		}
		return literal(path)
	}
	add("source", p.Source != "", place(p.Source))
	add("sha256", p.SHA256 != "", literal(p.SHA256))
	add("config", len(p.Config) > 0, inline(p.Config, literal))
	add("call_timeout", p.CallTimeout > 0, literal(p.CallTimeout.String()))
	add("net", len(p.Net) > 0, literal(p.Net))
	add("ask", len(p.Ask) > 0, literal(p.Ask))
	add("read", len(p.Read) > 0, inline(p.Read, place))
	add("write", len(p.Write) > 0, inline(p.Write, place))
	add("secrets", len(p.Secrets) > 0, inline(p.Secrets, literal))
	add("raw_secrets", len(p.RawSecrets) > 0, literal(p.RawSecrets))
	add("payloads", p.Payloads, "true")
	return lines
}

// literal writes a string, or a list of them.
func literal[T any](value T) string {
	line, _ := toml.Marshal(map[string]T{"v": value})
	return strings.TrimSuffix(strings.TrimPrefix(string(line), "v = "), "\n")
}

func inline[V any](table map[string]V, write func(V) string) string {
	var pairs []string
	for key, value := range Sorted(table) {
		pairs = append(pairs, toml.Key{key}.String()+" = "+write(value))
	}
	return "{ " + strings.Join(pairs, ", ") + " }"
}
