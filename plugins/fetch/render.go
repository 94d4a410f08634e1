package main

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// renderer turns elements into blocks of Markdown. The result is for a model to
// read, not for a parser, so text is not escaped.
type renderer struct {
	base   *url.URL
	blocks []string
	// line is the paragraph in progress, and space says that one is due in it.
	line  strings.Builder
	space bool
}

// render returns what is inside n, with gap between its blocks.
func render(n *html.Node, base *url.URL, gap string) string {
	r := renderer{base: base}
	r.children(n)
	r.flush()
	return strings.Join(r.blocks, gap)
}

func (r *renderer) children(n *html.Node) {
	for child := range n.ChildNodes() {
		if child.Type == html.TextNode {
			r.text(child.Data)
		} else if child.Type == html.ElementNode && !isClutter(child) {
			r.element(child)
		}
	}
}

func (r *renderer) element(n *html.Node) {
	switch n.DataAtom {
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		if title := r.oneLine(n); title != "" {
			r.block(strings.Repeat("#", int(n.Data[1]-'0')) + " " + title)
		}
	case atom.Ul, atom.Ol, atom.Menu:
		r.list(n)
	case atom.Table:
		r.table(n)
	case atom.Pre:
		r.fenced(n)
	case atom.Blockquote:
		if quote := render(n, r.base, "\n\n"); quote != "" {
			r.block("> " + strings.ReplaceAll(quote, "\n", "\n> "))
		}
	case atom.Hr:
		r.block("---")
	case atom.Br:
		r.line.WriteByte('\n')
	case atom.A:
		r.link(n)
	case atom.Img:
		if alt := collapse(attr(n, "alt")); alt != "" {
			r.word("[image: " + alt + "]")
		}
	case atom.B, atom.Strong:
		r.span(n, "**", "**")
	case atom.I, atom.Em:
		r.span(n, "*", "*")
	case atom.Del, atom.S:
		r.span(n, "~~", "~~")
	case atom.Sup:
		r.span(n, "^", "")
	case atom.Code, atom.Kbd:
		r.span(n, "`", "`")
	case atom.P, atom.Div, atom.Section, atom.Article, atom.Main, atom.Header, atom.Footer, atom.Aside,
		atom.Figure, atom.Figcaption, atom.Details, atom.Summary, atom.Dl, atom.Dt, atom.Dd, atom.Li,
		atom.Form, atom.Fieldset, atom.Address, atom.Center, atom.Caption, atom.Tr:
		r.flush()
		r.children(n)
		r.flush()
	case atom.Td, atom.Th, atom.Button, atom.Label:
		r.space = true
		r.children(n)
		r.space = true
	default:
		r.children(n)
	}
}

// text adds words, with one space for each run of white space.
func (r *renderer) text(text string) {
	for text != "" {
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 {
			end = len(text)
		}
		if end > 0 {
			r.word(text[:end])
		}
		r.space = r.space || end < len(text)
		text = strings.TrimLeftFunc(text[end:], unicode.IsSpace)
	}
}

func (r *renderer) word(word string) {
	if line := r.line.String(); r.space && line != "" && line[len(line)-1] != '\n' {
		r.line.WriteByte(' ')
	}
	r.space = false
	r.line.WriteString(word)
}

func (r *renderer) flush() {
	if paragraph := strings.TrimSpace(r.line.String()); paragraph != "" {
		r.blocks = append(r.blocks, paragraph)
	}
	r.line.Reset()
}

func (r *renderer) block(text string) {
	r.flush()
	if text != "" {
		r.blocks = append(r.blocks, text)
	}
}

func (r *renderer) oneLine(n *html.Node) string { return collapse(render(n, r.base, " ")) }

// span puts marks around an element's text, inside any space at its ends.
func (r *renderer) span(n *html.Node, before, after string) {
	if find(n, atom.Pre, atom.Table, atom.Ul, atom.Ol) != nil {
		r.children(n) // these would not survive being put on one line
		return
	}
	plain, text := textOf(n), r.oneLine(n)
	if before == "`" {
		text = collapse(plain)
	}
	r.space = r.space || strings.TrimLeftFunc(plain, unicode.IsSpace) != plain
	if text != "" {
		r.word(before + text + after)
	}
	r.space = r.space || strings.TrimRightFunc(plain, unicode.IsSpace) != plain
}

func (r *renderer) link(n *html.Node) {
	href := strings.TrimSpace(attr(n, "href"))
	if href == "" || href[0] == '#' {
		if label := collapse(textOf(n)); label != "¶" && label != "#" && label != "§" {
			r.children(n)
		}
		return
	}
	target, err := r.base.Parse(href)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" && target.Scheme != "mailto" {
		r.children(n)
		return
	}
	r.span(n, "[", "]("+target.String()+")")
}

func (r *renderer) list(n *html.Node) {
	number, err := strconv.Atoi(attr(n, "start"))
	if err != nil {
		number = 1
	}
	var items []string
	for child := range n.ChildNodes() {
		if child.Type != html.ElementNode || isClutter(child) {
			continue
		}
		item := render(child, r.base, "\n")
		if item == "" {
			continue
		}
		marker := "- "
		if n.DataAtom == atom.Ol {
			marker = fmt.Sprintf("%d. ", number)
			number++
		}
		items = append(items, marker+strings.ReplaceAll(item, "\n", "\n"+strings.Repeat(" ", len(marker))))
	}
	r.block(strings.Join(items, "\n"))
}

func (r *renderer) fenced(n *html.Node) {
	code := strings.Trim(textOf(n), "\n")
	if strings.TrimSpace(code) == "" {
		return
	}
	fence := "```"
	for strings.Contains(code, fence) {
		fence += fence[:len(fence)/2]
	}
	classes := attr(n, "class")
	if inner := find(n, atom.Code); inner != nil {
		classes += " " + attr(inner, "class")
	}
	_, language, _ := strings.Cut(classes, "language-")
	language, _, _ = strings.Cut(language, " ")
	r.block(fence + language + "\n" + code + "\n" + fence)
}
