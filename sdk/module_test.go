package sdk

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAModuleCarriesOnlyTheStandardLibraryAndNoNetworkStack(t *testing.T) {
	cmd := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{.Standard}}", ".")
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		path, standard, _ := strings.Cut(strings.TrimSpace(line), " ")
		if path == "net" || path == "crypto" || standard != "true" && !strings.HasPrefix(path, "foundry/sdk") {
			t.Errorf("every plugin would carry %s", path)
		}
	}
}
