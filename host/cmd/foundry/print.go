package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"foundry/host/internal/event"
	"foundry/host/internal/terminal"
)

// note prints a line of progress.
func (c *cli) note(format string, args ...any) {
	fmt.Fprintln(c.stderr, c.paint(dim, terminal.Text(fmt.Sprintf(format, args...))))
}

// The styles of standard error, as ANSI codes.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	yellow = "33"
	cyan   = "36"
)

func (c *cli) paint(style, text string) string {
	if !terminal.Is(c.stderr) || c.getenv("NO_COLOR") != "" || c.getenv("TERM") == "dumb" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// printJSON prints a value on one line.
func (c *cli) printJSON(value any) {
	fmt.Fprintln(c.stdout, terminal.JSON(event.Marshal(value)))
}

// printsJSON prints the value if JSON is wanted, and reports whether it is.
func (c *cli) printsJSON(value any) bool {
	if c.json {
		c.printJSON(value)
	}
	return c.json
}

// table prints rows in columns. An empty row ends one table and begins the next.
func (c *cli) table(rows ...[]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, terminal.Text(strings.ReplaceAll(strings.Join(row, "\t"), "\n", " ")))
	}
	_ = w.Flush() // it writes to memory
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(c.stdout, strings.TrimRight(line, " \n"))
	}
}

func row(cells ...string) []string { return cells }

func (c *cli) heading(title string, items int) {
	if items > 0 {
		fmt.Fprintf(c.stdout, "\n%s\n", title)
	}
}

// item prints one line of a list, and under it what the plugin says of the item.
func (c *cli) item(line string, details ...string) {
	fmt.Fprintln(c.stdout, "  "+terminal.Line(line, 20_000))
	for _, detail := range details {
		if detail != "" {
			fmt.Fprintln(c.stdout, "      "+terminal.Line(detail, 400))
		}
	}
}

func label(when bool, text string) string {
	if when {
		return text
	}
	return ""
}

// listed joins the parts that are not empty.
func listed(parts ...string) string {
	var list string
	for _, part := range parts {
		list += label(list != "" && part != "", ", ") + part
	}
	return list
}

func joined[T any](items []T, name func(T) string) string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return strings.Join(names, ", ")
}

func quantity(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func clipLines(text string, n int) string {
	lines := strings.SplitN(text[:min(len(text), 200*n)], "\n", n+1)
	if len(lines) > n || len(text) > 200*n {
		return strings.Join(lines[:min(len(lines), n)], "\n") + " …"
	}
	return text
}

func pretty(doc []byte) string {
	var buf bytes.Buffer
	if json.Indent(&buf, doc, "", "  ") != nil {
		return string(doc)
	}
	return buf.String()
}
