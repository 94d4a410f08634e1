// Generate writes the files that are made from the Go sources: the JSON Schemas of the
// ABI and of foundry.toml, and the go.mod and go.sum that build the first-party plugins
// alone. With -check it writes nothing, and fails if one is stale. Run it from the root
// of the repository.
package main

import (
	"bytes"
	"flag"
	"log"
	"os"
)

var outputs = []struct {
	path string
	make func() ([]byte, error)
}{
	{"sdk/schemas/abi.json", abiSchema},
	{"sdk/schemas/config.json", configSchema},
	{"plugins/go.mod.txt", pluginsGoMod},
	{"plugins/go.sum.txt", pluginsGoSum},
}

func main() {
	check := flag.Bool("check", false, "fail if a file is stale, and write nothing")
	flag.Parse()
	log.SetFlags(0)
	failed := false
	for _, out := range outputs {
		content, err := out.make()
		if err == nil && !*check {
			err = os.WriteFile(out.path, content, 0o666)
		}
		if err != nil {
			log.Fatalf("%s: %v", out.path, err)
		}
		if old, _ := os.ReadFile(out.path); !bytes.Equal(old, content) {
			log.Printf("%s is stale; run: go run ./host/internal/generate", out.path)
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}
