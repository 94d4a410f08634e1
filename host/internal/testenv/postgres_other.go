//go:build !unix

package testenv

import (
	"errors"
	"os/exec"
)

func unprivileged(*exec.Cmd, string) error { return errors.ErrUnsupported }
