package sdktests

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"foundry/host/internal/testenv"
)

func TestANewProjectPassesItsOwnTest(t *testing.T) {
	t.Parallel()
	dependOnSources()
	dir := t.TempDir()
	binary := sync.OnceValues(func() (string, error) { return testenv.BuildFoundry(dir) })
	for language, test := range map[string][]string{"rust": {"cargo", "test", "--quiet"}, "c": {"sh", "test.sh"}, "assemblyscript": {"npm", "test"}} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			needToolchain(t, must(filepath.Abs("testdata/"+language)))
			testenv.Program(t, test[0])
			foundry, project := must(binary()), t.TempDir()
			for _, command := range [][]string{{foundry, "new", "fresh", "--lang", language}, test} {
				cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
				cmd.Dir, cmd.Env = project, append(os.Environ(), "FOUNDRY="+foundry)
				if output, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v\n%s", cmd, err, output)
				}
				project = filepath.Join(project, "fresh")
			}
		})
	}
}
