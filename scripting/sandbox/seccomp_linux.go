package sandbox

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// syscallFilter returns a seccomp program that closes what namespaces leave open: the
// user's keyring, sockets to the hypervisor, namespaces of a command's own in which
// to mount, and parts of the kernel that no build needs.
func syscallFilter() ([]byte, error) {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("it is supported on amd64 and arm64, not on %s; choose docker or podman", runtime.GOARCH)
	}
	// Offsets in struct seccomp_data, and the bit that marks a call of the x32 ABI.
	const numberAt, archAt, firstArgumentAt, x32 = 0, 4, 16, 1 << 30
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, value uint32, ifSo, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: ifSo, Jf: ifNot}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	deny := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	// Programs fall back from a call that seems not to exist, as from clone3 to clone.
	absent := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}

	program := []unix.SockFilter{
		load(archAt), jump(unix.BPF_JEQ, arch, 1, 0), absent,
		load(numberAt), jump(unix.BPF_JSET, x32, 0, 1), absent,
	}
	for _, call := range []uint32{
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_CLONE3, unix.SYS_SYSLOG,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_IO_URING_SETUP,
	} {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 1), absent)
	}
	denyIf := func(call uint32, test uint16, firstArgument uint32) {
		program = append(program, jump(unix.BPF_JEQ, call, 0, 4), load(firstArgumentAt), jump(test, firstArgument, 0, 1), deny, allow)
	}
	denyIf(unix.SYS_CLONE, unix.BPF_JSET, unix.CLONE_NEWUSER)
	denyIf(unix.SYS_UNSHARE, unix.BPF_JSET, unix.CLONE_NEWUSER)
	denyIf(unix.SYS_SOCKET, unix.BPF_JEQ, unix.AF_VSOCK)
	return binary.Append(nil, binary.NativeEndian, append(program, allow))
}
