package main

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxSpan keeps a cell's colspan or rowspan from multiplying the page.
const maxSpan = 50

// table renders data as a Markdown table, and a table that lays out the page as
// the blocks in it.
func (r *renderer) table(n *html.Node) {
	if attr(n, "role") == "presentation" || find(n, atom.Table, atom.Pre, atom.H1, atom.H2, atom.H3) != nil {
		r.flush()
		r.children(n)
		r.flush()
		return
	}
	if caption := find(n, atom.Caption); caption != nil {
		r.block(r.oneLine(caption))
	}
	var rows [][]string
	width := 0
	covered := map[int]int{}
	for row := range n.Descendants() {
		if row.DataAtom != atom.Tr || isClutter(row) || isClutter(row.Parent) {
			continue
		}
		if cells := r.cells(row, covered); strings.Join(cells, "") != "" {
			rows, width = append(rows, cells), max(width, len(cells))
		}
	}
	if len(rows) == 0 {
		return
	}
	rows[0] = append(rows[0], make([]string, width-len(rows[0]))...)
	var lines []string
	for _, cells := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, width)) {
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
	}
	r.block(strings.Join(lines, "\n"))
}

// cells returns a row's cells, with empty ones where another spans, so that each
// stays in its column. Covered counts the rows still spanned in each column.
func (r *renderer) cells(row *html.Node, covered map[int]int) (cells []string) {
	for cell := range row.ChildNodes() {
		if cell.DataAtom != atom.Td && cell.DataAtom != atom.Th || isClutter(cell) {
			continue
		}
		for covered[len(cells)] > 0 {
			cells = append(cells, "")
		}
		text := strings.ReplaceAll(r.oneLine(cell), "|", `\|`)
		for range spanOf(cell, "colspan") {
			covered[len(cells)] = spanOf(cell, "rowspan")
			cells, text = append(cells, text), ""
		}
	}
	for column := range covered {
		if covered[column]--; covered[column] == 0 {
			delete(covered, column)
		}
	}
	return cells
}

func spanOf(cell *html.Node, key string) int {
	n, _ := strconv.Atoi(attr(cell, key)) // absent or malformed means 1
	return min(max(n, 1), maxSpan)
}
