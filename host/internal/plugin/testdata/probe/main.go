// Command probe is a plugin with a tool for each thing that a Go guest can try.
package main

import (
	"bytes"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"log"
	"math/rand"
	randv2 "math/rand/v2"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"

	"foundry/sdk"
)

type input struct {
	Path   string `json:"path,omitempty"`
	Text   string `json:"text,omitempty"`
	Method string `json:"method,omitempty"`
	URL    string `json:"url,omitempty"`
	N      int    `json:"n,omitempty"`
}

var (
	token = sdk.Setting{Name: "TOKEN"}
	calls int
	held  *os.File
	hoard [][]byte
	// atInit is what the plugin could see of its folder as it started.
	atInit = fmt.Sprint(os.ReadFile("/data/note"))
)

var tools = map[string]func(context.Context, input) (string, error){
	"echo": func(_ context.Context, in input) (string, error) { return in.Text, nil },
	"init": func(context.Context, input) (string, error) { return atInit, nil },
	"environment": func(context.Context, input) (string, error) {
		return fmt.Sprint(os.Args, os.Environ()), nil
	},
	"now": func(context.Context, input) (string, error) { return fmt.Sprint(time.Now().UnixNano()), nil },
	"random": func(context.Context, input) (string, error) {
		return fmt.Sprint(cryptorand.Text(), " ", rand.Int63()), nil
	},
	"chance": chance,
	"kept":   func(context.Context, input) (string, error) { return kept.(func() string)(), nil },
	"remember": func(_ context.Context, in input) (string, error) {
		before := string(bytes.Join(hoard, nil))
		hoard = append(hoard, []byte(in.Text))
		return before, nil
	},
	"sleep": func(_ context.Context, in input) (string, error) {
		time.Sleep(time.Duration(in.N) * time.Millisecond)
		return "", nil
	},
	"busy": func(_ context.Context, in input) (string, error) {
		rounds := 0
		for start := time.Now(); time.Since(start) < time.Duration(in.N)*time.Millisecond; {
			rounds++
		}
		return fmt.Sprint(rounds), nil
	},
	"panic": func(_ context.Context, in input) (string, error) { return explode(in.Text), nil },
	"exit": func(_ context.Context, in input) (string, error) {
		os.Exit(in.N)
		return "", nil
	},
	"hoard": func(context.Context, input) (string, error) {
		for {
			hoard = append(hoard, []byte(strings.Repeat("x", 1<<20)))
		}
	},

	"read": func(_ context.Context, in input) (string, error) {
		data, err := os.ReadFile(in.Path)
		return string(data), err
	},
	"write": func(_ context.Context, in input) (string, error) {
		return "", os.WriteFile(in.Path, []byte(strings.Repeat(in.Text, max(in.N, 1))), 0o644)
	},
	"list": func(_ context.Context, in input) (string, error) {
		entries, err := os.ReadDir(in.Path)
		return fmt.Sprint(entries), err
	},
	"change": change,
	"hold": func(_ context.Context, in input) (_ string, err error) {
		held, err = os.OpenFile(in.Path, os.O_RDWR, 0)
		return "", err
	},

	"fetch":  fetch,
	"tell":   tell,
	"survey": survey,
	"count": func(ctx context.Context, in input) (string, error) {
		for i := range in.N {
			if err := sdk.PluginState.Set(ctx, "count", i); err != nil {
				return "", err
			}
		}
		return fmt.Sprint(time.Now().UnixNano()), nil
	},
}

// kept holds what a deed made.
var kept any

// deeds are done during init, each when it is the name of the first mount.
var deeds = map[string]func(){
	"/crypto":  func() { kept = cryptorand.Text() },
	"/rand":    func() { kept = rand.Int63() },
	"/bytes":   func() { kept, _ = rand.Read(make([]byte, 8)) },
	"/randv2":  func() { kept = randv2.IntN(1 << 40) },
	"/chacha":  func() { kept = randv2.NewChaCha8([32]byte{1}) },
	"/now":     func() { kept = time.Now() },
	"/sleep":   func() { time.Sleep(time.Millisecond) },
	"/print":   func() { fmt.Println("starting") },
	"/open":    func() { kept, _ = os.Open("/open") },
	"/close":   func() { _ = syscall.Close(0) },
	"/exit":    func() { os.Exit(1) },
	"/collect": func() { kept = rand.New(rand.NewSource(1)).Int63(); runtime.GC() },
	"/begin":   func() { kept = begin() },
}

// begin sets going what a program may as it starts, and returns a report on it.
func begin() func() string {
	logger, timer, times := log.New(os.Stderr, "", log.LstdFlags), time.NewTimer(time.Millisecond), make(chan time.Time)
	go func() { times <- <-timer.C }()
	return func() string {
		fired := <-times
		logger.Print("fired")
		return fired.Format(time.RFC3339Nano)
	}
}

// chance returns a line for each of the runtime's sources of randomness.
func chance(context.Context, input) (string, error) {
	var keys, cases []int
	numbers, ready := map[int]bool{}, make(chan int)
	close(ready)
	for i := range 64 {
		numbers[i] = true
		select {
		case <-ready:
			cases = append(cases, 0)
		case <-ready:
			cases = append(cases, 1)
		}
	}
	for i := range numbers {
		keys = append(keys, i)
	}
	return fmt.Sprintf("crypto/rand %s\nmath/rand %d\nmath/rand/v2 %d\nmap %v\nselect %v", cryptorand.Text(), rand.Int63(), randv2.Int64(), keys, cases), nil
}

func init() {
	if first, _ := syscall.Getwd(); deeds[first] != nil {
		deeds[first]()
	}
	sdk.Register(token)
	for name, fn := range tools {
		sdk.Register(sdk.NewTool(name, "A probe.", fn))
	}
}

func main() {}

//go:noinline
func explode(message string) string { panic(message) }

// change does the operation called Method to Path, or to the file that is held.
func change(_ context.Context, in input) (string, error) {
	open := func(flag int) error {
		f, err := os.OpenFile(in.Path, flag, 0o644)
		if err == nil {
			err = f.Close()
		}
		return err
	}
	return "", map[string]func() error{
		"O_TRUNC":  func() error { return open(os.O_RDONLY | os.O_TRUNC) },
		"O_CREATE": func() error { return open(os.O_RDONLY | os.O_CREATE) },
		"O_WRONLY": func() error { return open(os.O_WRONLY) },
		"O_APPEND": func() error { return open(os.O_RDWR | os.O_APPEND) },
		"mkdir":    func() error { return os.Mkdir(in.Path, 0o755) },
		"remove":   func() error { return os.Remove(in.Path) },
		"rename":   func() error { return os.Rename(in.Path, in.Text) },
		"touch":    func() error { return os.Chtimes(in.Path, time.Unix(1, 0), time.Unix(1, 0)) },
		"symlink":  func() error { return os.Symlink(in.Text, in.Path) },
		"link":     func() error { return os.Link(in.Text, in.Path) },

		"held write":    func() error { _, err := held.WriteString("changed"); return err },
		"held pwrite":   func() error { _, err := held.WriteAt([]byte("changed"), int64(in.N)); return err },
		"held truncate": func() error { return held.Truncate(int64(in.N)) },
		"held read": func() error {
			buf := make([]byte, 100)
			_, err := held.Read(buf)
			return errors.Join(err, errors.New("the buffer has: "+strings.Trim(string(buf), "\x00")))
		},
	}[in.Method]()
}

func fetch(ctx context.Context, in input) (string, error) {
	resp, err := sdk.Fetch(ctx, sdk.Request{
		Method: in.Method, URL: in.URL, Body: []byte(in.Text),
		Headers: map[string][]string{"X-Token": {token.Get(ctx)}},
	})
	if err != nil {
		return "failed: " + err.Error(), nil
	}
	// The length tells what the guest saw, whatever is scrubbed from its output.
	return fmt.Sprintf("%d %s (%d bytes)", resp.Status, resp.Body, len(resp.Body)), nil
}

// tell lets its token out in every way that it can, and ends as Method says.
func tell(ctx context.Context, in input) (string, error) {
	value := token.Get(ctx)
	fmt.Println("stdout", value)
	fmt.Fprintln(os.Stderr, "stderr", value)
	sdk.Log(ctx, sdk.LevelInfo, "log "+value)
	_ = sdk.Emit(ctx, "told", map[string]string{"value": value})
	_ = sdk.PluginState.Set(ctx, value, value)
	_ = os.Mkdir("/data/"+value, 0o755)
	_ = os.Symlink("note", "/data/link-"+value)
	_, _ = sdk.Fetch(ctx, sdk.Request{Method: "POST", URL: in.URL + "/" + value, Body: []byte(value)})
	switch in.Method {
	case "panic":
		panic(value)
	case "error":
		return "", errors.New(value)
	}
	return fmt.Sprintf("%s (%d bytes)", value, len(value)), nil
}

// survey returns a little of everything that can differ from one run to the next.
func survey(ctx context.Context, in input) (string, error) {
	calls++
	var order []int
	numbers := map[int]bool{}
	for i := range 50 {
		numbers[i] = true
	}
	for i := range numbers {
		order = append(order, i)
	}
	start := time.Now()
	time.Sleep(2 * time.Millisecond)
	slept := time.Since(start)
	count, stateErr := sdk.Update(ctx, sdk.PluginState, "count", func(n *int) error { *n++; return nil })
	writeErr := os.WriteFile("/data/written", []byte(cryptorand.Text()), 0o644)
	note, readErr := os.ReadFile("/data/note")
	_, missing := os.ReadFile("/data/missing")
	entries, listErr := os.ReadDir("/data")
	page, _ := fetch(ctx, in)
	report := fmt.Sprintln(calls, count, start.UnixNano(), slept, rand.Int63(), cryptorand.Text(), order, string(note), missing, entries, page, token.Get(ctx))
	return report, errors.Join(stateErr, writeErr, readErr, listErr)
}
