package plugin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	wasm "github.com/tetratelabs/wazero/api"

	"foundry/host/internal/plugin/guard"
	"foundry/sdk/api"
)

// A snapshot is a Go guest just after its initialisation, which is most of the
// cost of an instance. It follows from the module, the memory limit and the paths
// of the mounts alone, and so does whether there can be one: a replay on any
// machine makes the same again.
type snapshot struct {
	savedState
	image *image
}

// savedState is all of a snapshot but its memory.
type savedState struct {
	// Unfit says why there is no snapshot. The rest is then empty.
	Unfit       string
	MemoryBytes uint64
	Globals     map[string]uint64
	Generators  generators
}

// maxSnapshotBytes bounds what a module can make the host keep, in memory and on disk.
const maxSnapshotBytes = 64 << 20

// exportWarm is called once before a snapshot is taken, if the module has it.
const exportWarm = "foundry_warm"

func (m *Module) allowsSnapshots() bool {
	return m.dialect.name() == FormatNative && m.compiled.resumable() && (m.Manifest.Snapshot == nil || *m.Manifest.Snapshot)
}

// rehearsal is the start of a guest for a snapshot. The guest has a seed of zeros,
// a clock that stands still, mounts with nothing behind them, and no grants.
type rehearsal struct{ randomBytes int }

// unfit is what a guest did as it started that a snapshot would lose or repeat.
type unfit string

func (u unfit) Error() string { return string(u) }

const (
	drawsRandom     = "draws random numbers"
	fails           = "fails"
	usesDescriptors = "opens or closes a file"
)

// unfit ends a rehearsal, and does nothing in any other call.
func (c *call) unfit(deed unfit) {
	if c.rehearsal != nil {
		c.halt(deed)
	}
}

// drew notes that the guest has taken random bytes.
func (c *call) drew(n int) {
	if r := c.rehearsal; r != nil {
		if r.randomBytes += n; r.randomBytes > seedBytes {
			c.unfit(drawsRandom)
		}
	}
}

// rehearse starts a guest and saves it. It fails only by what may differ next time, such as a time-out.
func (m *Module) rehearse(ctx context.Context, mounts []string) (savedState, []extent, error) {
	s := m.Open(&Grants{})
	defer s.Close()
	c := s.newCall(ctx, liveTape(nil, nil))
	defer c.end()
	c.rehearsal = &rehearsal{}
	err := s.begin(c, &birth{Seed: make([]byte, seedBytes), Mounts: mounts}, nil)
	if err == nil && s.instance.guest.offers(exportWarm) {
		_, err = s.invoke(c, exportWarm, native{}.encode(api.Call{Kind: "warm", Input: []byte("{}")}), m.loadLimit())
	}
	var state savedState
	switch deed, isUnfit := errors.AsType[unfit](context.Cause(c.ctx)); {
	case isUnfit:
		state.Unfit = string(deed)
	case c.ctx.Err() != nil && !errors.Is(context.Cause(c.ctx), guard.LimitStack):
		return state, nil, fmt.Errorf("it failed to start: %w", context.Cause(c.ctx))
	case err != nil:
		state.Unfit = fails
	default:
		state = s.instance.save(m.compiled.globals)
	}
	if state.Unfit != "" {
		return state, nil, nil
	}
	return state, extentsOf(s.instance.guest.memories.guest()), nil
}

func (in *instance) save(globals []string) savedState {
	memory := in.guest.memories.guest()
	switch drew := in.guest.drew(); {
	case drew == guard.DrawRandom:
		return savedState{Unfit: drawsRandom}
	case drew == guard.DrawTime:
		return savedState{Unfit: "reads the clock"}
	case in.openFiles > 0:
		return savedState{Unfit: usesDescriptors}
	case len(in.vars.values) > 0:
		return savedState{Unfit: "sets an Extism variable"}
	case len(memory) > maxSnapshotBytes:
		return savedState{Unfit: fmt.Sprintf("takes more than %d MiB", maxSnapshotBytes>>20)}
	}
	state := savedState{MemoryBytes: uint64(len(memory)), Globals: map[string]uint64{}}
	var seed [seedBytes]byte
	_, _ = rand.NewChaCha8(seed).Read(seed[:]) // what the runtime was given
	var found bool
	if state.Generators, found = findGenerators(memory, seed); !found {
		return savedState{Unfit: "makes a ChaCha8 generator (or its version of Go keeps its own otherwise)"}
	}
	for _, name := range globals {
		state.Globals[name] = in.guest.module.ExportedGlobal(name).Get()
	}
	return state
}

// restore completes an instance whose memory began as the image. Its monotonic
// clock needs nothing: it counts from the instance's birth, and stood still in the rehearsal.
func (s *snapshot) restore(in *instance) error {
	memory := in.guest.module.Memory()
	if _, ok := memory.Grow(uint32((s.MemoryBytes - uint64(memory.Size())) / pageSize)); !ok {
		return errors.New("its snapshot does not fit its memory")
	}
	for name, value := range s.Globals {
		in.guest.module.ExportedGlobal(name).(wasm.MutableGlobal).Set(value)
	}
	s.Generators.reseed(in.guest.memories.guest(), in.random)
	return nil
}
