package plugin

import (
	"math"
	"strconv"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental/sysfs"
)

// clock is a guest's time. It is the real time, but moves only at calls, host
// calls and sleeps, which keeps the record small and a replay exact.
type clock struct {
	born, now int64 // nanoseconds since 1970
	// reads counts the readings since it last moved.
	reads int
}

// maxStillReads is how often a clock may be read before it moves anyway, so that
// a guest that waits by spinning gets on.
const maxStillReads = 20_000

func (k *clock) advance(to int64) { k.now, k.reads = max(k.now, to), 0 }

// systemConfig gives an instance its side of WASI: no arguments, no environment,
// no input, and its own clock, randomness, output and folders.
func (s *Session) systemConfig(in *instance, mounts []string) wazero.ModuleConfig {
	now := func() int64 {
		if in.clock.reads++; in.clock.reads > maxStillReads {
			s.current.exchange(opTick, nil, func() answer { return answer{} })
		}
		return in.clock.now
	}
	files := wazero.NewFSConfig()
	for i, path := range mounts {
		files = files.(sysfs.FSConfig).WithSysFSMount(&mount{session: s, instance: in, index: i, guest: path}, path)
	}
	return wazero.NewModuleConfig().
		WithArgs("plugin").
		WithWalltime(func() (int64, int32) { t := now(); return t / 1e9, int32(t % 1e9) }, 1000).
		// Go's runtime refuses a monotonic clock that reads zero.
		WithNanotime(func() int64 { return now() - in.clock.born + 1 }, 1000).
		WithNanosleep(func(ns int64) { s.current.sleep(time.Duration(ns)) }).
		WithRandSource(streamFunc(func(p []byte) int {
			// A part at a time, so that a guest cannot outlast its deadline in one request.
			n, _ := in.random.Read(p[:min(len(p), 64<<10)])
			s.current.drew(n)
			s.current.haltIfStopped()
			return n
		})).
		WithStdout(streamFunc(func(p []byte) int { return s.current.print(&s.current.stdout, p) })).
		WithStderr(streamFunc(func(p []byte) int { return s.current.print(&s.current.stderr, p) })).
		WithFSConfig(files)
}

func (c *call) print(to *capture, p []byte) int {
	c.haltIfStopped()
	c.unfit("prints")
	to.write(p)
	return len(p)
}

func (c *call) sleep(d time.Duration) {
	if d == math.MaxInt64 {
		return // wazero's time-out for a poll with no clock in it, whose events are all ready
	}
	clock := &c.session.instance.clock
	before := clock.now
	c.exchange(opSleep, strconv.AppendInt(nil, int64(d), 10), func() answer {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-c.ctx.Done():
			panic(halted{})
		}
		return answer{}
	})
	clock.advance(before + min(int64(d), math.MaxInt64-before))
}

// streamFunc is a reader or a writer that cannot fail.
type streamFunc func(p []byte) int

func (f streamFunc) Read(p []byte) (int, error)  { return f(p), nil }
func (f streamFunc) Write(p []byte) (int, error) { return f(p), nil }
