// Files is a plugin that lists, reads, searches, writes and edits the files of
// one granted folder.
package main

import "foundry/sdk"

func init() {
	sdk.Register(
		sdk.Info{Name: "files", Description: "Lists, reads, searches, writes and edits the files of one folder."},
		sdk.Folder{Path: root, Reason: "to list, read and search its files"},
		sdk.Folder{Path: root, Write: true, Reason: "optional: only the tools write and edit need it"},
		sdk.NewTool("list", "List a folder, or find files by name. Paths are relative to the working folder.", list, sdk.ReadOnly()),
		sdk.NewTool("read", "Read a text file, a page of numbered lines at a time, or look at an image.", read, sdk.ReadOnly()),
		sdk.NewTool("search", "Find the lines that match a regular expression, as path:line: text. Skips binary files and what .gitignore names.", search, sdk.ReadOnly()),
		sdk.NewTool("write", "Create a file, with any missing folders, or replace all of its content.", write, sdk.Idempotent()),
		sdk.NewTool("edit", "Replace one exact piece of text in a file. Read the file first.", edit),
	)
}

func main() {}
