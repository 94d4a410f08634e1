package replay

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"foundry/host/internal/event"
	"foundry/host/internal/plugin"
	"foundry/host/internal/run"
)

// MaxBytes bounds a recording.
const MaxBytes = 256 << 20

var errTooLarge = fmt.Errorf("a recording is at most %d MiB; record a run that reads less, or leave the modules out", MaxBytes>>20)

// errNotRecording is the error for JSON that does not say that it is a recording.
var errNotRecording = errors.New("it is not a recording; make one with foundry export RUN -o FILE")

// Encode returns the recording's file.
func (r *Recording) Encode() ([]byte, error) {
	file := append(layOut(nil, event.Marshal(r), 0), '\n')
	if len(file) > MaxBytes {
		return nil, errTooLarge
	}
	return file, nil
}

// The layout of a file: what fits in a line stays in one.
const (
	lineWidth = 110
	maxIndent = 40
)

// layOut appends compact JSON, with each part of what is too long on a line of its own.
// It changes only white space.
func layOut(out, value []byte, depth int) []byte {
	if len(value)+2*depth <= lineWidth || depth == maxIndent || value[0] != '{' && value[0] != '[' {
		return append(out, value...)
	}
	indent := "\n" + strings.Repeat("  ", depth+1)
	dec := json.NewDecoder(bytes.NewReader(value))
	_, _ = dec.Token() // it is valid
	for separator := string(value[0]); dec.More(); separator = "," {
		if out = append(out, separator+indent...); value[0] == '{' {
			from := dec.InputOffset()
			_, _ = dec.Token()
			out = append(append(out, bytes.TrimPrefix(value[from:dec.InputOffset()], []byte(","))...), ": "...)
		}
		var part json.RawMessage
		_ = dec.Decode(&part)
		out = layOut(out, part, depth+1)
	}
	return append(append(out, indent[:len(indent)-2]...), value[len(value)-1])
}

// Decode reads a recording's file. Its errors leave it to the caller to name that.
func Decode(file []byte) (*Recording, error) {
	if len(file) > MaxBytes {
		return nil, errTooLarge
	}
	file = bytes.TrimPrefix(file, []byte("\ufeff"))
	// A newer version may have changed the rest, so its number is read first.
	var head struct {
		Format  any
		Version any
	}
	err := json.Unmarshal(file, &head)
	syntax, broken := errors.AsType[*json.SyntaxError](err)
	version, _ := head.Version.(float64)
	switch {
	case broken && bytes.Contains(file, []byte(formatName)):
		return nil, damaged(fmt.Errorf("line %d: %w", 1+bytes.Count(file[:syntax.Offset], []byte("\n")), err))
	case head.Format != formatName:
		return nil, errNotRecording
	case version > Version:
		return nil, fmt.Errorf("the recording has version %v, and this Foundry reads up to version %d; upgrade Foundry", version, Version)
	case version < 1:
		return nil, damaged(errors.New("it has no version"))
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, file) // it is valid
	r, dec := &Recording{}, json.NewDecoder(&compact)
	dec.DisallowUnknownFields()
	if err = dec.Decode(r); err == nil {
		err = r.check()
	}
	if err != nil {
		return nil, damaged(err)
	}
	r.Run.number()
	return r, nil
}

func damaged(err error) error {
	return fmt.Errorf("the recording is damaged (%s); restore the file, or export the run again", strings.TrimPrefix(err.Error(), "json: "))
}

var (
	hashShape = regexp.MustCompile(`^[0-9a-f]{64}$`)
	wayUp     = regexp.MustCompile(`^(|\.|\.\.(/\.\.)*)$`)
)

func (r *Recording) check() error {
	if !wayUp.MatchString(r.Project) {
		return errors.New(`its project is not a folder above it, such as ".."`)
	}
	for name, b := range r.Plugins {
		if b == nil || !hashShape.MatchString(b.SHA256) || b.MemoryMiB < 0 || b.MemoryMiB > 4096 {
			return fmt.Errorf("the plugin %.80q needs a sha256, and at most 4096 MiB of memory", name)
		}
	}
	return r.checkRun(&r.Run)
}

func (r *Recording) checkRun(one *Run) error {
	if one.Start.Agent == nil || len(one.Steps) == 0 || one.End() == nil {
		return fmt.Errorf("the run %.80q has no agent, or no end", one.ID)
	}
	err := r.checkStart(&one.Start)
	for i := 0; i < len(one.Steps) && err == nil; i++ {
		s := &one.Steps[i]
		kinds := []bool{s.Model != nil, s.Call != nil, s.Approval != nil, s.Nested != nil, s.Image != nil, s.Subagent != nil, s.Resume != nil, s.End != nil}
		switch {
		case len(slices.DeleteFunc(kinds, func(is bool) bool { return !is })) != 1:
			err = fmt.Errorf("step %d is not of exactly one kind", s.Number)
		case s.End != nil && (i < len(one.Steps)-1 || !s.End.Status.Final() && s.End.Status != run.Waiting):
			err = fmt.Errorf("step %d is an end that is not last, or has an unknown status", s.Number)
		case s.Call != nil && s.Call.Instance != nil && len(s.Call.Instance.Seed) != 32:
			err = fmt.Errorf("the seed in step %d is not 32 bytes", s.Number)
		case s.Subagent != nil:
			err = r.checkRun(s.Subagent)
		case s.Resume != nil:
			err = r.checkStart(s.Resume)
		}
	}
	return err
}

func (r *Recording) checkStart(s *Start) error {
	if s.Messages < 0 || s.Compaction.Through < 0 || s.Compaction.Through > s.Messages {
		return errors.New("a start counts messages that it cannot have")
	}
	if s.Checkpoint.Fallbacks < 0 {
		return errors.New("a start counts fallbacks that it cannot have")
	}
	if s.Agent == nil {
		return nil
	}
	for _, m := range s.Agent.Mounts {
		if isModule(m) && r.Plugins[m.Name] == nil {
			return fmt.Errorf("an agent has the plugin %.80q, which is not under plugins", m.Name)
		}
	}
	return nil
}

func isModule(m run.Mount) bool { return m.Manifest == nil && !m.Keeper }

// Carry puts a module into the recording.
func (r *Recording) Carry(wasm []byte) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(wasm) // a buffer cannot fail
	_ = w.Close()
	if r.Modules == nil {
		r.Modules = map[string][]byte{}
	}
	r.Modules[run.Hash(wasm)] = packed.Bytes()
}

// Carried returns the module with this hash, or nil if the recording does not carry it.
func (r *Recording) Carried(hash string) (wasm []byte, _ error) {
	packed, ok := r.Modules[hash]
	if !ok {
		return nil, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		wasm, err = io.ReadAll(io.LimitReader(reader, plugin.MaxModuleBytes))
	}
	if err != nil || run.Hash(wasm) != hash {
		return nil, damaged(fmt.Errorf("the module %.12s is not the one that its hash names", hash))
	}
	return wasm, nil
}
