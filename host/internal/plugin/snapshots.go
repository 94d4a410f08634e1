package plugin

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"sync"

	"foundry/host/internal/cache"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
)

// snapshots are a module's, one for each list of mounts, since Go reads their paths as it starts.
type snapshots struct {
	// lock is a channel so that waiting for another run's rehearsal can be cancelled.
	lock     chan struct{}
	byMounts map[string]*snapshot
}

func newSnapshots() *snapshots {
	return &snapshots{lock: make(chan struct{}, 1), byMounts: map[string]*snapshot{}}
}

func (s *snapshots) close() {
	s.lock <- struct{}{}
	defer func() { <-s.lock }()
	for _, saved := range s.byMounts {
		if saved.image != nil {
			saved.image.close()
		}
	}
	clear(s.byMounts)
}

// snapshotFor returns the snapshot from which an instance begins, or nil if it must
// start afresh. It never falls back on that by chance, which a replay could not repeat.
func (m *Module) snapshotFor(ctx context.Context, mounts []string) (*snapshot, error) {
	if m.snapshots == nil || !m.allowsSnapshots() {
		return nil, nil
	}
	select {
	case m.snapshots.lock <- struct{}{}:
		defer func() { <-m.snapshots.lock }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	key := fmt.Sprintf("%q", mounts)
	s := m.snapshots.byMounts[key]
	if s == nil {
		file := m.cacheFile("snapshot", key)
		state, extents, ok := readSnapshot(file)
		if !ok {
			var err error
			if state, extents, err = m.rehearse(ctx, mounts); err != nil {
				return nil, err
			}
			// A failure may be this process's own, which must not decide for later ones.
			if state.Unfit != fails {
				writeSnapshot(file, state, extents)
			}
		}
		if s = (&snapshot{savedState: state}); state.Unfit == "" {
			s.image = newImage(state.MemoryBytes, extents)
		}
		m.snapshots.byMounts[key] = s
	}
	if s.image == nil {
		return nil, nil
	}
	return s, nil
}

// startVersion changes with anything that a guest can see as it starts, with what
// makes one unfit for a snapshot, and with the form of the files named by cacheFile.
const startVersion = 3

var engineVersion = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == "github.com/tetratelabs/wazero" {
				return dep.Version
			}
		}
	}
	return ""
})

// cacheFile names the file for something that comes of starting the module, or is empty without a cache.
func (m *Module) cacheFile(kind, key string) string {
	if m.compiled.entry == "" {
		return ""
	}
	return filepath.Join(m.compiled.entry, kind+"-"+run.Hash(fmt.Appendln(nil, startVersion, engineVersion(), m.limits.MemoryMiB, key)))
}

// A snapshot's file has its state and then its extents, each after an offset and a size.
func writeSnapshot(file string, state savedState, extents []extent) {
	if file == "" {
		return
	}
	le := binary.LittleEndian
	var data []byte
	for _, e := range append([]extent{{bytes: event.Marshal(state)}}, extents...) {
		data = append(le.AppendUint32(le.AppendUint32(data, uint32(e.offset)), uint32(len(e.bytes))), e.bytes...)
	}
	_ = cache.WriteChecked(file, data)
}

func readSnapshot(file string) (state savedState, extents []extent, ok bool) {
	data, ok := cache.ReadChecked(file)
	for le := binary.LittleEndian; len(data) >= 8; {
		offset, size := uint64(le.Uint32(data)), min(uint64(le.Uint32(data[4:])), uint64(len(data)-8))
		extents, data = append(extents, extent{offset, data[8:][:size]}), data[8+size:]
	}
	if !ok || len(extents) == 0 || json.Unmarshal(extents[0].bytes, &state) != nil {
		return state, nil, false
	}
	return state, extents[1:], true
}
