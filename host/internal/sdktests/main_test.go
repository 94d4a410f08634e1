package sdktests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"foundry/host/internal/build"
	"foundry/host/internal/cache"
	"foundry/host/internal/testenv"
)

const repository = "../../.."

var (
	languages = []string{"go", "rust", "c", "assemblyscript"}
	// fullLanguages have SDKs with all that a manifest can list.
	fullLanguages = languages[:2]
)

func TestMain(m *testing.M) {
	os.Setenv("FOUNDRY_CACHE", testenv.CacheDir())
	if os.Getenv("CARGO_TARGET_DIR") == "" {
		os.Setenv("CARGO_TARGET_DIR", filepath.Join(testenv.CacheDir(), "cargo"))
	}
	os.Setenv("TOKEN", secret)
	os.Setenv("GITHUB_TOKEN", secret)
	os.Exit(m.Run())
}

// needToolchain skips the test if the folder cannot be built here, or fails it if CI is "true".
func needToolchain(t testing.TB, dir string) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(dir, "asconfig.json")); err == nil {
		testenv.Program(t, "asc") // or the build would have npm install it
	}
	if toolchain := build.ToolchainOf(t.Context(), build.Source{Dir: dir}); toolchain.Problem != "" {
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s %s", toolchain.Language, toolchain.Problem)
		}
		t.Skipf("%s %s", toolchain.Language, toolchain.Problem)
	}
}

type builtModule struct {
	sync.Mutex
	wasm []byte
}

var modules sync.Map // of *builtModule, by folder

// module returns what a folder builds to. A test binary builds each once.
func module(t testing.TB, dir string) []byte {
	t.Helper()
	testenv.DependOnSources()
	entry, _ := modules.LoadOrStore(dir, &builtModule{})
	built := entry.(*builtModule)
	built.Lock()
	defer built.Unlock()
	if built.wasm == nil {
		dir = must(filepath.EvalSymlinks(must(filepath.Abs(dir))))
		needToolchain(t, dir)
		result, err := build.Build(t.Context(), build.Source{Dir: dir}, must(cache.Open(testenv.CacheDir())), func() {})
		if err != nil {
			t.Fatal(err)
		}
		built.wasm = result.Module
	}
	return built.wasm
}

// inEach runs a test on the conformance plugin in each of the languages.
func inEach(t *testing.T, languages []string, test func(t *testing.T, language string, wasm []byte)) {
	t.Parallel()
	for _, language := range languages {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			test(t, language, module(t, "testdata/"+language))
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode(value any) string { return string(must(json.Marshal(value))) }

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

// sameJSON compares two texts as values, so that the order of keys and the spelling of numbers do not count.
func sameJSON(t *testing.T, got, want string) {
	t.Helper()
	if got, want = encode(decode[any](t, got)), encode(decode[any](t, want)); got != want {
		from := 0
		for from < min(len(got), len(want)) && got[from] == want[from] {
			from++
		}
		from = max(0, from-200)
		t.Errorf("from byte %d:\ngot  %.500s\nwant %.500s", from, got[from:], want[from:])
	}
}

// pluginTable returns the config of a plugin, with limits on time that a starved machine meets.
func pluginTable(t *testing.T, key string, wasm []byte, rest string) string {
	return fmt.Sprintf("[plugins.%s]\nsource = %q\ncall_timeout = %q\nload_timeout = %[3]q\n%s\n",
		key, testenv.WriteFile(t, t.TempDir(), key+".wasm", wasm), patience, rest)
}
