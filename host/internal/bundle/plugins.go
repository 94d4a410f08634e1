package bundle

import (
	"compress/gzip"
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"foundry/host/internal/build"
	"foundry/host/internal/cache"
	"foundry/host/internal/suggest"
	"foundry/plugins"
	"foundry/sdk"
)

// compiled is inside the binary, and not beside it, so that the binary can be moved
// alone and no file can pass for a first-party plugin.
//
//go:embed compiled
var compiled embed.FS

// Plugins names the first-party plugins.
func Plugins() (names []string) {
	entries, _ := plugins.Sources.ReadDir(".")
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// CheckPlugin refuses a name that is not a first-party plugin's.
func CheckPlugin(name string) error {
	if !slices.Contains(Plugins(), name) {
		return fmt.Errorf("there is no first-party plugin %.80q; %s", name, suggest.Hint(name, Plugins()))
	}
	return nil
}

// CompiledFile is where a release keeps a plugin's module, within this package's folder.
func CompiledFile(name string) string { return "compiled/" + name + ".wasm.gz" }

// Compiled reports whether the binary carries a plugin's module, and not only its source.
func Compiled(name string) bool {
	_, err := fs.Stat(compiled, CompiledFile(name))
	return err == nil
}

// Plugin returns a first-party plugin's module. Unless the binary carries it, it is built
// once, after a call of onBuild.
func Plugin(ctx context.Context, name string, openCache func() (*cache.Cache, error), onBuild func()) ([]byte, error) {
	if err := CheckPlugin(name); err != nil {
		return nil, err
	}
	if file, err := compiled.Open(CompiledFile(name)); err == nil {
		defer file.Close()
		module, err := gzip.NewReader(file)
		if err != nil {
			return nil, err
		}
		return io.ReadAll(module)
	}
	store, err := openCache()
	if err != nil {
		return nil, err
	}
	files := Files{}
	gather(files, "sdk", sdk.Sources, ".", isGoSource)
	gather(files, "plugins", plugins.Sources, ".", func(file string) bool { return strings.HasPrefix(file, name+"/") && isGoSource(file) })
	for _, file := range []string{"go.mod", "go.sum"} {
		files[file], _ = plugins.Sources.ReadFile(file + ".txt")
	}
	return build.Embedded(ctx, files, "plugins/"+name, store, onBuild)
}
