package workflow

import (
	"context"
	"encoding/base64"
	"fmt"
	"io/fs"
	"unicode/utf8"
)

type writeFileInput struct {
	ID       string `json:"id" jsonschema:"from sandbox.create"`
	Path     string `json:"path" jsonschema:"relative to /workspace, or inside it"`
	Content  string `json:"content"`
	Encoding string `json:"encoding,omitempty" jsonschema:"utf8, the default, or base64"`
}

type writtenFile struct {
	Path string `json:"path"`
	Size int    `json:"size"`
}

func writeSandboxFile(ctx context.Context, c *call, in writeFileInput) (out writtenFile, err error) {
	encoded, err := isBase64(in.Encoding)
	if err != nil {
		return out, err
	}
	content := []byte(in.Content)
	if encoded {
		if content, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return out, fmt.Errorf("the content is not base64: %w", err)
		}
	}
	b, err := c.changeSandbox(ctx, in.ID, "write "+in.Path)
	if err != nil {
		return out, err
	}
	return writtenFile{in.Path, len(content)}, b.WriteFile(in.Path, content)
}

type readFileInput struct {
	ID       string `json:"id" jsonschema:"from sandbox.create"`
	Path     string `json:"path" jsonschema:"relative to /workspace, or inside it"`
	Encoding string `json:"encoding,omitempty" jsonschema:"utf8, the default, or base64"`
}

type fileContent struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func readSandboxFile(ctx context.Context, c *call, in readFileInput) (out fileContent, err error) {
	encoded, err := isBase64(in.Encoding)
	if err != nil {
		return out, err
	}
	b, err := c.sandbox(ctx, in.ID)
	if err != nil {
		return out, err
	}
	content, err := b.ReadFile(in.Path)
	switch {
	case err != nil:
		return out, err
	case encoded:
		return fileContent{in.Path, base64.StdEncoding.EncodeToString(content)}, nil
	case !utf8.Valid(content):
		return out, fmt.Errorf(`%q is not UTF-8 text; read it with encoding: "base64"`, in.Path)
	}
	return fileContent{in.Path, string(content)}, nil
}

func isBase64(encoding string) (bool, error) {
	switch encoding {
	case "", "utf8", "utf-8":
		return false, nil
	case "base64":
		return true, nil
	}
	return false, fmt.Errorf("the encoding is utf8 or base64, not %.40q", encoding)
}

type listFilesInput struct {
	ID        string `json:"id" jsonschema:"from sandbox.create"`
	Path      string `json:"path,omitempty" jsonschema:"a folder; the default is /workspace"`
	Recursive bool   `json:"recursive,omitempty"`
}

type fileList struct {
	Files     []listedFile `json:"files"`
	Truncated bool         `json:"truncated,omitempty"`
}

type listedFile struct {
	Path string `json:"path"`
	Type string `json:"type"`
	Size int64  `json:"size"`
}

func listSandboxFiles(ctx context.Context, c *call, in listFilesInput) (out fileList, err error) {
	b, err := c.sandbox(ctx, in.ID)
	if err != nil {
		return out, err
	}
	entries, more, err := b.ListFiles(in.Path, in.Recursive)
	out = fileList{Files: []listedFile{}, Truncated: more}
	for _, entry := range entries {
		out.Files = append(out.Files, listedFile{entry.Path, fileType(entry.Type), entry.Size})
	}
	return out, err
}

func fileType(mode fs.FileMode) string {
	switch mode {
	case 0:
		return "file"
	case fs.ModeDir:
		return "directory"
	case fs.ModeSymlink:
		return "symlink"
	}
	return "other"
}

type removeFileInput struct {
	ID        string `json:"id" jsonschema:"from sandbox.create"`
	Path      string `json:"path" jsonschema:"relative to /workspace, or inside it"`
	Recursive bool   `json:"recursive,omitempty" jsonschema:"needed for a folder that is not empty"`
}

type removedFile struct {
	Path string `json:"path"`
}

func removeSandboxFile(ctx context.Context, c *call, in removeFileInput) (removedFile, error) {
	b, err := c.changeSandbox(ctx, in.ID, "remove "+in.Path)
	if err != nil {
		return removedFile{}, err
	}
	return removedFile{in.Path}, b.RemoveFile(in.Path, in.Recursive)
}

// changeSandbox returns a sandbox, once the effect that is about to happen in it is durable.
func (c *call) changeSandbox(ctx context.Context, id, effect string) (*box, error) {
	b, err := c.sandbox(ctx, id)
	if err != nil {
		return nil, err
	}
	return b, c.intend(ctx, "in the sandbox "+id+", "+effect)
}
