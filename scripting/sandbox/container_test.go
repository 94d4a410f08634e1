package sandbox

import (
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// fakeDocker is the docker command as far as the sandbox uses it, with bwrap for an engine.
func fakeDocker(args []string) int {
	if args[0] == "info" {
		fmt.Println(os.Getenv("FAKE_INFO"))
		return 0
	}
	confined := []string{"--unshare-all", "--as-pid-1", "--cap-drop", "ALL", "--clearenv", "--setenv", "PATH", "/usr/bin:/bin", "--proc", "/proc", "--dev", "/dev"}
	// Docker hands a container the proxies in its client's settings.
	confined = append(confined, "--setenv", "ALL_PROXY", "http://user:"+hostVariable+"@proxy.test")
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64", "/etc/hosts", "/etc/alternatives"} {
		confined = append(confined, "--ro-bind-try", dir, dir)
	}
	for i, arg := range args {
		switch arg {
		case "--mount":
			fields, _ := csv.NewReader(strings.NewReader(args[i+1])).Read()
			kind := map[bool]string{true: "--ro-bind", false: "--bind"}[slices.Contains(fields, "readonly")]
			confined = append(confined, kind, strings.TrimPrefix(fields[1], "source="), strings.TrimPrefix(fields[2], "target="))
		case "--tmpfs":
			confined = append(confined, "--tmpfs", "/tmp")
		case "--entrypoint":
			confined = append(append(confined, "--remount-ro", "/", args[i+1]), args[i+3:]...)
		}
	}
	cmd := exec.Command("bwrap", confined...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	_ = cmd.Run()
	return cmd.ProcessState.ExitCode()
}

func useFakeDocker(t *testing.T, info string) {
	t.Helper()
	self, err := os.Executable()
	bin := t.TempDir()
	if err != nil || os.Symlink(self, filepath.Join(bin, Docker)) != nil {
		t.Skip("this test needs symbolic links")
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("FAKE_INFO", info)
}

// This shows that the supervisor builds and works apart from this program. It shows
// nothing of a real engine.
func TestDockersSupervisorIsBuiltAndServes(t *testing.T) {
	need(t, Bubblewrap)
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOARCH").Output()
	if err != nil {
		t.Fatal(err)
	}
	goCache, arch, _ := strings.Cut(strings.TrimSpace(string(goEnv)), "\n")
	useFakeDocker(t, `{"OSType": "linux", "Architecture": "`+arch+`", "SecurityOptions": ["name=rootless"]}`)
	t.Setenv("GOCACHE", goCache)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	seesNothingOfTheHost(t, Docker)
	serviceIsReached(t, Docker)
	noProcessOutlivesAKilledOwner(t, Docker)
}

func TestDockerAndPodmanAreToldToConfine(t *testing.T) {
	opts, err := Options{Dir: "w,readonly=false", Limits: Limits{Memory: 1 << 30, Processes: 100}}.complete()
	if err != nil {
		t.Fatal(err)
	}
	always := []string{
		"run --rm --interactive", "--network none --cap-drop ALL --security-opt no-new-privileges", "--read-only ",
		`--mount type=bind,"source=` + opts.Dir + `",target=/workspace `,
	}
	for info, wants := range map[string][]string{
		`{"OSType": "linux", "Architecture": "aarch64", "MemoryLimit": true, "PidsLimit": true}`: {
			"arm64", "--memory 1073741824 --memory-swap 1073741824 --pids-limit 124", `"Memory":0,"Processes":0`,
		},
		`{"host": {"os": "linux", "arch": "amd64", "cgroupControllers": [], "security": {"rootless": true}}}`: {
			"amd64", "--user 0:0", "--http-proxy=false", `"Memory":1073741824,"Processes":100`,
		},
	} {
		useFakeDocker(t, info)
		e, err := findEngine(t.Context(), Docker)
		if err != nil {
			t.Fatal(err)
		}
		got := e.arch + " " + strings.Join(e.runArgs("id", "supervisor", opts), " ")
		for _, want := range slices.Concat(always, wants) {
			if !strings.Contains(got, want) {
				t.Errorf("%s\nlacks %s", got, want)
			}
		}
	}
	for info, want := range map[string]string{
		`{"OSType": "windows"}`:                        "switch it to Linux containers",
		`{"ServerErrors": ["Is the daemon running?"]}`: "does not answer (Is the daemon running?)",
	} {
		useFakeDocker(t, info)
		_, err := Start(t.Context(), Options{Backend: Docker, Dir: t.TempDir()})
		wantError(t, err, want)
	}
}
