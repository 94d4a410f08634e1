package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"foundry/sdk"
)

const (
	defaultLines = 500
	maxLine      = 4000
	maxImage     = 3 << 20
)

type readInput struct {
	Path   string `json:"path" jsonschema:"the file, relative to the working folder"`
	Offset uint   `json:"offset,omitempty" jsonschema:"the first line to show, from 1"`
	Limit  uint   `json:"limit,omitempty" jsonschema:"how many lines to show; 500 by default"`
}

func read(_ context.Context, in readInput) (sdk.Result, error) {
	rel, info, err := locateFile(in.Path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(onDisk(rel))
	if err != nil {
		return nil, readError(rel, err)
	}
	defer file.Close()

	r := bufio.NewReaderSize(file, 64<<10)
	head, _ := r.Peek(sniffSize) // a short file is fine, and another error comes again
	switch mimeType := imageType(head); {
	case mimeType != "" && info.Size() > maxImage:
		return nil, fmt.Errorf("%s is an image of %s, and the most that can be shown is %s", rel, formatSize(info.Size()), formatSize(maxImage))
	case mimeType != "":
		data, err := io.ReadAll(r)
		if err != nil {
			return nil, readError(rel, err)
		}
		return sdk.Result{sdk.Text(fmt.Sprintf("%s (%s, %s)", rel, mimeType, formatSize(info.Size()))), sdk.Image(mimeType, data)}, nil
	case isBinary(head):
		return nil, fmt.Errorf("%s is a binary file of %s, not UTF-8 text", rel, formatSize(info.Size()))
	}

	first := max(in.Offset, 1)
	page, lines, err := numberLines(r, first, cmp.Or(in.Limit, defaultLines))
	switch {
	case err != nil:
		return nil, readError(rel, err)
	case lines == 0:
		page = rel + " is empty."
	case lines < first:
		return nil, fmt.Errorf("%s has only %s", rel, plural(int(lines), "line"))
	}
	return sdk.Result{sdk.Text(page)}, nil
}

// numberLines returns a page, and how many lines it read on the way. It keeps
// nothing else, so a file of any size can be paged.
func numberLines(r *bufio.Reader, first, limit uint) (page string, lines uint, err error) {
	var out strings.Builder
	for {
		line, more, err := r.ReadLine()
		if errors.Is(err, io.EOF) {
			return strings.TrimSuffix(out.String(), "\n"), lines, nil
		}
		if err != nil {
			return "", lines, err
		}
		lines++
		switch {
		case lines < first:
		case lines-first == limit || out.Len() > maxOutput:
			return fmt.Sprintf("%s[There are more lines. Continue with offset=%d.]", &out, lines), lines, nil
		case len(line) > maxLine:
			fmt.Fprintf(&out, "%d\t%s [The rest of this line is cut.]\n", lines, line[:runeStart(line, maxLine)])
		default:
			fmt.Fprintf(&out, "%d\t%s\n", lines, line)
		}
		for more {
			if _, more, err = r.ReadLine(); err != nil && !errors.Is(err, io.EOF) {
				return "", lines, err
			}
		}
	}
}

func imageType(head []byte) string {
	starts := func(at int, magic string) bool { return len(head) >= at && bytes.HasPrefix(head[at:], []byte(magic)) }
	switch {
	case starts(0, "\x89PNG\r\n\x1a\n"):
		return "image/png"
	case starts(0, "\xff\xd8\xff"):
		return "image/jpeg"
	case (starts(0, "GIF87a") || starts(0, "GIF89a")) && isBinary(head):
		return "image/gif"
	case starts(0, "RIFF") && starts(8, "WEBP"):
		return "image/webp"
	}
	return ""
}
