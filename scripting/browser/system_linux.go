package browser

import "syscall"

// dieWithParent also ends a browser that is too stuck to notice its pipes close.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
