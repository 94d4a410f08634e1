package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"foundry/scripting/sandbox/internal/guest"
)

// systemPaths are what installed programs need to run. They are not all of /usr, since
// projects are put in /usr/src and settings in /usr/local/etc.
var systemPaths = []string{
	"/bin", "/sbin", "/lib", "/lib32", "/lib64",
	"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share",
	"/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec",
	"/usr/local/include", "/usr/local/share", "/usr/local/go",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/java*", "/etc/mime.types", "/etc/os-release",
	"/etc/protocols", "/etc/services",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates/extracted",
	"/etc/pki/ca-trust/extracted", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/crypto-policies",
}

const systemPATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/bin"

func bubblewrap(ctx context.Context, o Options) (*launch, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bwrap is not on PATH; install the package bubblewrap")
	}
	filter, err := syscallFilter()
	if err != nil {
		return nil, err
	}
	// The program is run from its open file, which still works once it has been replaced on disk.
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program)
	cmd.Env, cmd.Dir = []string{"PATH=" + systemPATH}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	passed := inherited{cmd: cmd}
	l := &launch{cmd: cmd, hint: "it needs user namespaces, which this system or the container around it may forbid"}

	config := o.supervisorConfig()
	args := []string{
		"--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", "sandbox",
		"--as-pid-1", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--seccomp", passed.data(filter),
	}
	uid, gid := os.Getuid(), os.Getgid()
	if users, groups := idsHere("uid_map"), idsHere("gid_map"); uid == 0 && users != nil && groups != nil {
		// bwrap would map root alone. In a namespace with every user, it mounts as root,
		// and the supervisor then becomes a nobody whose processes are counted apart.
		attr := cmd.SysProcAttr
		attr.Cloneflags, attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups = syscall.CLONE_NEWUSER, users, groups, true
		args = append(args, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
		uid, gid, config.User, l.owner = nobody, nobody, nobody, nobody
	} else {
		args = append(args, "--unshare-user")
	}
	help, _ := exec.CommandContext(ctx, program, "--help").Output()
	args = append(args, mounts(o, bytes.Contains(help, []byte("--size")))...)
	for name, content := range map[string]string{
		"/etc/passwd": fmt.Sprintf("agent:x:%d:%d::%s:/bin/sh\n", uid, gid, guest.Workspace),
		"/etc/group":  fmt.Sprintf("agent:x:%d:\n", gid),
		"/etc/hosts":  "127.0.0.1 localhost sandbox\n::1 localhost\n",
	} {
		args = append(args, "--perms", "0644", "--file", passed.data([]byte(content)), name)
	}

	// bwrap waits for these arguments, so it is in the cgroup before it forks.
	argsIn, argsOut := passed.pipe()
	infoIn, infoOut := passed.pipe()
	args = append(args, "--remount-ro", "/", "--chdir", "/", "--info-fd", passed.file(infoOut))
	group := newCgroup(o.Limits)
	if group != "" {
		config.Memory = 0
	}
	settings, _ := json.Marshal(config)
	cmd.Args = append(cmd.Args, "--args", passed.file(argsIn), "/proc/self/fd/"+passed.file(self), guest.Arg, string(settings))

	var supervisor *os.Process
	l.started = func() error {
		passed.closeTheirs()
		err := group.add(cmd.Process.Pid)
		if err == nil {
			_, err = argsOut.WriteString(strings.Join(args, "\x00") + "\x00")
		}
		if err != nil {
			// It must not go on with a part of its arguments.
			return errors.Join(err, cmd.Process.Kill())
		}
		argsOut.Close()
		var info struct {
			PID int `json:"child-pid"`
		}
		if err := json.NewDecoder(infoIn).Decode(&info); err != nil || info.PID <= 0 {
			return errors.New("bwrap started no process")
		}
		supervisor, err = os.FindProcess(info.PID)
		return err
	}
	l.kill = func() {
		if supervisor != nil {
			_ = supervisor.Kill()
		} else {
			_ = cmd.Process.Kill()
		}
	}
	l.release = func() {
		passed.closeTheirs()
		argsOut.Close()
		infoIn.Close()
		group.remove()
	}
	if passed.err != nil {
		l.release()
		return nil, passed.err
	}
	return l, nil
}

// mounts lays out the file system. sized says that bwrap can bound a tmpfs, as it can from 0.7 on.
func mounts(o Options, sized bool) []string {
	args := []string{"--proc", "/proc", "--dev", "/dev"}
	for _, dir := range []string{"/tmp", "/dev/shm"} {
		if sized {
			args = append(args, "--size", strconv.FormatInt(o.Limits.Memory/4, 10))
		}
		args = append(args, "--perms", "1777", "--tmpfs", dir)
	}
	args = append(args, "--remount-ro", "/dev", "--dir", "/var", "--symlink", "/tmp", "/var/tmp")
	// --dir makes a folder that anyone may enter, where a mount would make one for its user alone.
	bind := func(from, to string) {
		args = append(args, "--dir", filepath.Dir(to), "--ro-bind", from, to)
	}
	for _, pattern := range systemPaths {
		matches, _ := filepath.Glob(pattern)
		for _, name := range matches {
			if target, err := os.Readlink(name); err == nil && filepath.Dir(name) == "/" {
				args = append(args, "--symlink", target, name)
			} else if _, err := os.Stat(name); err == nil {
				bind(name, name)
			}
		}
	}
	for _, inside := range slices.Sorted(maps.Keys(o.Read)) {
		bind(o.Read[inside], inside)
	}
	return append(args, "--bind", o.Dir, guest.Workspace)
}

// idsHere maps each user or group of this namespace to itself. It returns nil if nobody is not among them.
func idsHere(file string) []syscall.SysProcIDMap {
	text, _ := os.ReadFile("/proc/self/" + file)
	var ids []syscall.SysProcIDMap
	for line := range strings.Lines(string(text)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
		}
	}
	if !slices.ContainsFunc(ids, func(m syscall.SysProcIDMap) bool { return m.HostID <= nobody && nobody < m.HostID+m.Size }) {
		return nil
	}
	return ids
}

// inherited collects the files that a command is given, and the first error in making them.
type inherited struct {
	cmd *exec.Cmd
	err error
}

// file returns the number that the command will know f by.
func (in *inherited) file(f *os.File) string {
	in.cmd.ExtraFiles = append(in.cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(in.cmd.ExtraFiles))
}

func (in *inherited) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	if in.err == nil {
		in.err = err
	}
	return r, w
}

// data passes content that is small enough for a pipe to hold.
func (in *inherited) data(content []byte) string {
	r, w := in.pipe()
	defer w.Close()
	if _, err := w.Write(content); in.err == nil {
		in.err = err
	}
	return in.file(r)
}

func (in *inherited) closeTheirs() {
	for _, f := range in.cmd.ExtraFiles {
		f.Close()
	}
}
