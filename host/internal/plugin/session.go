package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/host/internal/plugin/guard"
	"foundry/host/internal/run"
	"foundry/sdk/api"
)

// Grants are all that a plugin may reach. The zero value grants nothing.
type Grants struct {
	// Settings include a placeholder for each secret, or the value of a raw one.
	Settings map[string]string
	Network  *grant.Network
	Folders  []Folder
	// Scrubber keeps secrets out of what leaves the guest, and out of what it reads.
	Scrubber *grant.Scrubber
	// Remedy says what the user could add to allow what was refused. It may be nil.
	Remedy func(*grant.Refusal) string
	// Scripts opens what runs a session's scripts. If it is nil, NoScripts says why.
	Scripts   func() Scripts
	NoScripts string
}

// Folder is a granted folder at its path in the guest.
type Folder struct {
	Guest string
	Write bool
	*grant.Folder
}

// Session is one run's use of a module. It makes an instance at its first call,
// and another after a crash. It implements [run.Session].
type Session struct {
	module *Module
	grants *Grants

	instance *instance
	current  *call
	scripts  Scripts
}

// instance is a guest, and the host's state that lasts as long as it does.
type instance struct {
	guest     *guest
	clock     clock
	random    *rand.ChaCha8
	vars      variables
	openFiles int
	// listed counts the entries that its open folders hold.
	listed int
}

// Open returns a session, which has no instance yet.
func (m *Module) Open(grants *Grants) *Session { return &Session{module: m, grants: grants} }

// Close drops the instance.
func (s *Session) Close() {
	if s.instance != nil {
		s.instance.guest.close()
		s.instance = nil
	}
	if s.scripts != nil {
		s.scripts.Close()
	}
}

// Call runs one call, and records it with the host.
func (s *Session) Call(ctx context.Context, request api.Call, host run.Host) (json.RawMessage, error) {
	// A user can paste a secret into a message, and a model can pass it on.
	for _, doc := range []*json.RawMessage{&request.Input, &request.Run.Context, &request.Run.InstanceContext} {
		*doc = s.grants.Scrubber.JSON(*doc)
	}
	t := liveTape(host, s.grants.Scrubber)
	output, err := s.play(ctx, request, host, t)
	t.save(s, request, output, err)
	return output, err
}

// play runs a call against a tape, live or recorded.
func (s *Session) play(ctx context.Context, request api.Call, host run.Host, t *tape) (json.RawMessage, error) {
	if s.current != nil {
		return nil, fmt.Errorf("plugin %q is already in a call", s.module.name)
	}
	input := s.module.dialect.encode(request)
	if len(input) > maxInputBytes {
		return nil, fmt.Errorf("the call's input is larger than %d MiB", maxInputBytes>>20)
	}
	c := s.newCall(ctx, t)
	defer c.end()
	c.origin, c.run = event.Origin{Plugin: s.module.name, CallID: request.Run.CallID}, request.Run
	if s.instance == nil {
		if err := s.start(c); err != nil {
			return nil, fmt.Errorf("plugin %q: %w", s.module.name, err)
		}
	}
	c.host, c.showSettings = host, true
	s.instance.clock.advance(t.begin())
	output, err := s.invoke(c, s.module.dialect.callExport(), input, s.module.callLimit())
	c.logOutput()
	if err != nil {
		return nil, err
	}
	return s.module.dialect.decode(s.grants.Scrubber.JSON(output))
}

// start makes an instance, from a snapshot if the module can have one.
func (s *Session) start(c *call) error {
	birth := c.tape.birth(s.grants.mountPaths())
	from, err := s.module.snapshotFor(c.ctx, birth.Mounts)
	if err != nil {
		c.tape.record.Stopped = true
		return err
	}
	return s.begin(c, birth, from)
}

// begin makes an instance. It runs its initialisation, unless it is given a snapshot.
func (s *Session) begin(c *call, birth *birth, from *snapshot) error {
	in := &instance{clock: clock{born: birth.Time, now: birth.Time}, random: rand.NewChaCha8([32]byte(birth.Seed))}
	export, image := guard.InitExport, (*image)(nil)
	if from != nil {
		export, image = guard.ResumeExport, from.image
	}
	var err error
	if in.guest, err = s.module.compiled.instantiate(s.systemConfig(in, birth.Mounts), image); err != nil {
		return fmt.Errorf("it cannot be instantiated (%w); build it again", err)
	}
	s.instance = in
	if _, err = s.invoke(c, export, nil, s.module.loadLimit()); err == nil && from != nil {
		err = from.restore(in)
	}
	if err != nil {
		s.Close()
		return fmt.Errorf("it failed to start: %w", err)
	}
	return nil
}

// invoke runs an export under a time limit. Unless the export returns, the
// instance is dropped, since its memory may be in any state.
func (s *Session) invoke(c *call, export string, input []byte, limit timeLimit) ([]byte, error) {
	c.arena, c.output, c.errorBlock = arena{}, span{}, 0
	offset, err := c.arena.alloc(uint64(len(input)))
	if err != nil {
		return nil, err
	}
	copy(c.arena.bytes[offset:], input)
	c.input = span{offset, uint64(len(input))}

	lift := c.limit(limit)
	status, err := s.instance.guest.call(c, export)
	lift()
	c.tape.record.MemoryBytes = uint64(len(s.instance.guest.memories.guest()))
	if err != nil {
		crash := c.crash(err)
		s.Close()
		return nil, crash
	}
	if message, _ := c.arena.view(c.errorBlock, c.arena.blocks[c.errorBlock]); len(message) > 0 {
		return nil, errors.New(c.quote(string(message[:min(len(message), maxErrorBytes+secretMargin)]), maxErrorBytes))
	}
	if status != 0 {
		return nil, fmt.Errorf("the plugin returned the status %d with no message", int32(status))
	}
	if c.output.length > maxOutputBytes {
		return nil, fmt.Errorf("the plugin's output is larger than %d MiB; return less at a time", maxOutputBytes>>20)
	}
	output, err := c.arena.view(c.output.offset, c.output.length)
	if err != nil {
		return nil, errors.New("the plugin's output is not in a block of Extism memory")
	}
	return slices.Clone(output), nil
}
