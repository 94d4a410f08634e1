package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

func goBuild(pkg, mode string) ([]byte, error) {
	return produce(func(out string) *exec.Cmd {
		cmd := exec.Command("go", "build", mode, "-buildvcs=false", "-o", out, pkg)
		cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
		return cmd
	})
}

// produce runs a command that writes the file out, and returns that file.
func produce(command func(out string) *exec.Cmd) ([]byte, error) {
	dir, err := os.MkdirTemp("", "foundry-test-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	out := filepath.Join(dir, "out.wasm")
	cmd := command(out)
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return os.ReadFile(out)
}
