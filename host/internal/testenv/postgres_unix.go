//go:build unix

package testenv

import (
	"os"
	"os/exec"
	"syscall"
)

// nobody is the user and group of that name.
const nobody = 65534

// unprivileged puts a command beyond the terminal's signals. For root, as whom PostgreSQL
// will not run, it gives the command and its folder to nobody.
func unprivileged(cmd *exec.Cmd, dir string) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Getuid() != 0 {
		return nil
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(dir, nobody, nobody)
}
