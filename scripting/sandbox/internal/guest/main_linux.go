package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

func init() {
	if len(os.Args) != 3 || os.Args[1] != Arg {
		return
	}
	if err := supervise(os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func supervise(arg string) error {
	// It signals whatever it finds in /proc, which must never be the machine's.
	if os.Getpid() != 1 {
		return errors.New("the supervisor runs only as process 1 of a sandbox")
	}
	var config Config
	if err := json.Unmarshal([]byte(arg), &config); err != nil {
		return err
	}
	if err := confine(config.User); err != nil {
		return err
	}
	reserveThreads()

	jobs := newJobs(config)
	relay, err := newRelay(config.Ports)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc(RouteReady, func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc(RouteRun, jobs.run)
	mux.HandleFunc(RouteOutput, jobs.output)
	mux.HandleFunc(RouteStop, jobs.stop)
	mux.HandleFunc(RouteListening, listening)
	mux.HandleFunc(RouteDial, dial)
	mux.HandleFunc(RouteAccept, relay.accept)

	server := &http.Server{Handler: mux, ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols, server.HTTP2 = Protocol()
	host := make(hostListener, 1)
	host <- lifeline{Pipe{In: os.Stdin, Out: os.Stdout}}
	return server.Serve(host)
}

// confine becomes the user, and keeps the commands, which are the same user, from
// tracing the supervisor or getting hold of its files.
func confine(user int) error {
	if user != 0 {
		if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(user), syscall.Setuid(user)); err != nil {
			return fmt.Errorf("becoming user %d: %w", user, err)
		}
	}
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return fmt.Errorf("prctl: %w", errno)
	}
	// The umask is the host's until now.
	syscall.Umask(0o022)
	inherited, err := os.ReadDir("/proc/self/fd")
	for _, entry := range inherited {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// reserveThreads starts threads for the runtime to keep. It would crash if it needed
// a new one while the commands had used up the cgroup's processes.
func reserveThreads() {
	runtime.GOMAXPROCS(2)
	var locked sync.WaitGroup
	locked.Add(SpareThreads / 2)
	for range SpareThreads / 2 {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		}()
	}
	locked.Wait()
}

// lifeline is the connection to the host, without which the sandbox ends.
type lifeline struct{ Pipe }

func (l lifeline) Read(b []byte) (int, error) {
	n, err := l.Pipe.Read(b)
	if err != nil {
		syscall.Exit(0) // os.Exit would linger under the race detector
	}
	return n, nil
}

type hostListener chan net.Conn

func (l hostListener) Accept() (net.Conn, error) { return <-l, nil }
func (hostListener) Close() error                { return nil }
func (hostListener) Addr() net.Addr              { return Pipe{}.LocalAddr() }

// number returns the job or the port that a request names.
func number(r *http.Request) int {
	n, _ := strconv.Atoi(r.URL.Query().Get("n"))
	return n
}
