package main

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// markdown returns a page's title, its address and its main content.
func markdown(source, address string) (string, error) {
	// No script runs here, so what is in noscript is the page.
	doc, err := html.ParseWithOptions(strings.NewReader(source), html.ParseOptionEnableScripting(false))
	if err != nil {
		return "", fmt.Errorf("its HTML cannot be read (%w); try raw=true", err)
	}
	base, err := url.Parse(address)
	if err != nil {
		return "", err
	}

	header := "URL: " + address
	if head := find(doc, atom.Head); head != nil {
		if title := find(head, atom.Title); title != nil && collapse(textOf(title)) != "" {
			header = "Title: " + collapse(textOf(title)) + "\n" + header
		}
		if tag := find(head, atom.Base); tag != nil {
			if u, err := base.Parse(attr(tag, "href")); err == nil {
				base = u
			}
		}
	}

	var body string
	if content := mainContent(doc); content != nil {
		body = render(content, base, "\n\n")
	}
	if body == "" {
		body = render(doc, base, "\n\n")
	}
	if body == "" {
		body = "[The page has no text. It may need JavaScript; raw=true shows its source.]"
	}
	return header + "\n\n" + body, nil
}

// mainContent returns the element that the page marks as its content, or nil.
func mainContent(n *html.Node) *html.Node {
	for child := range n.ChildNodes() {
		if child.Type != html.ElementNode || isClutter(child) {
			continue
		}
		if child.DataAtom == atom.Main || attr(child, "role") == "main" {
			return child
		}
		if found := mainContent(child); found != nil {
			return found
		}
	}
	return nil
}

// isClutter reports whether an element is hidden, or is there to get around the
// site and not to be read.
func isClutter(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Head, atom.Title, atom.Script, atom.Style, atom.Template, atom.Svg, atom.Canvas, atom.Iframe,
		atom.Nav, atom.Select, atom.Datalist, atom.Dialog:
		return true
	case atom.Html, atom.Body: // often hidden until a script has run
		return false
	case atom.Footer:
		return n.Parent.DataAtom == atom.Body
	}
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool {
		switch a.Key {
		case "hidden":
			return a.Val != "until-found"
		case "aria-hidden":
			return a.Val == "true"
		case "role":
			return a.Val == "navigation" || a.Val == "search" || a.Val == "contentinfo"
		case "style":
			return strings.Contains(strings.ReplaceAll(a.Val, " ", ""), "display:none")
		}
		return false
	})
}

// find returns the first descendant that is one of these elements, or nil.
func find(n *html.Node, elements ...atom.Atom) *html.Node {
	for d := range n.Descendants() {
		if d.Type == html.ElementNode && slices.Contains(elements, d.DataAtom) {
			return d
		}
	}
	return nil
}

func attr(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

// textOf returns the text in an element, with its white space as it is.
func textOf(n *html.Node) string {
	var text strings.Builder
	for child := range n.ChildNodes() {
		switch {
		case child.Type == html.TextNode:
			text.WriteString(child.Data)
		case child.DataAtom == atom.Br:
			text.WriteByte('\n')
		case !isClutter(child):
			text.WriteString(textOf(child))
			if child.DataAtom == atom.Div && !strings.HasSuffix(text.String(), "\n") {
				text.WriteByte('\n') // highlighters put each line of code in a div
			}
		}
	}
	return text.String()
}

func collapse(text string) string { return strings.Join(strings.Fields(text), " ") }
