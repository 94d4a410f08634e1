package guard

import (
	"bytes"
	"fmt"
	"slices"
)

// Import is something that a module needs from its host.
type Import struct {
	Module, Name    string
	Kind            string // "func", "table", "memory" or "global"
	Params, Results []byte // the wasm value types of a function
}

// Export is something that a module offers. Its fields are as in [Import].
type Export struct {
	Name, Kind      string
	Params, Results []byte
}

// Info is what a module shows to the outside.
type Info struct {
	Imports        []Import
	Exports        []Export
	CustomSections []string
	MemoryPages    uint32 // the declared minimum
}

// Inspect describes an original or a rewritten module. It reads no code, so a
// module that it accepts may still be invalid.
func Inspect(module []byte) (Info, error) {
	o, err := readOutline(module, rewrittenHeadroom)
	if err != nil {
		return Info{}, err
	}
	return o.Info, nil
}

// A rewritten module holds more than the limits allow an original.
const rewrittenHeadroom = 3

const header = "\x00asm\x01\x00\x00\x00"

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionTag
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

var sectionNames = [sectionTag]string{
	"custom", "type", "import", "function", "table", "memory", "global",
	"export", "start", "element", "code", "data", "data count",
}

const (
	kindFunc = iota
	kindTable
	kindMemory
	kindGlobal
	kindTag
)

var kindNames = [kindTag]string{"func", "table", "memory", "global"}

type signature struct{ params, results []byte }

// An outline is a module's sections, with those decoded that tell its Info.
type outline struct {
	Info
	headroom int // multiplies the limits on counts

	sections    [sectionTag][]byte // nil where absent
	custom      [][]byte           // the contents of each of CustomSections
	importDescs [][]byte           // the encoded kind and type of each of Imports
	exportRefs  []exportRef        // what each of Exports names
	types       []signature
	funcTypes   []uint32 // of every function, imported ones first
	imported    [kindTag]int
}

type exportRef struct {
	kind  byte
	index uint32
}

// A step decodes one section.
type step struct {
	section byte
	read    func(*reader)
}

func readOutline(module []byte, headroom int) (*outline, error) {
	if err := checkHeader(module); err != nil {
		return nil, err
	}
	o := &outline{headroom: headroom}
	if err := o.split(&reader{data: module, pos: len(header)}); err != nil {
		return nil, err
	}
	err := o.decode(
		step{sectionType, o.readTypes},
		step{sectionImport, o.readImports},
		step{sectionFunction, o.readFunctions},
		step{sectionMemory, o.readMemories},
		step{sectionExport, o.readExports},
	)
	if err != nil {
		return nil, err
	}
	if len(o.funcTypes) > o.imported[kindFunc] && o.sections[sectionCode] == nil {
		return nil, errTruncated
	}
	return o, nil
}

func checkHeader(module []byte) error {
	n := min(len(module), 4)
	switch {
	case n == 0:
		return ErrEmpty
	case string(module[:n]) != header[:n]:
		return ErrNotWasm
	case len(module) < len(header):
		return errTruncated
	case module[6] == 1 && module[7] == 0:
		return errComponent
	case string(module[:len(header)]) != header:
		return fmt.Errorf("%w of version 1", ErrNotWasm)
	}
	return nil
}

func (o *outline) split(r *reader) error {
	last := -1
	for r.more() {
		id, body := r.byte(), r.sized()
		switch rank := slices.Index(sectionOrder, id); {
		case r.err != nil:
		case id == sectionCustom:
			if limit := maxCustomSections * o.headroom; len(o.custom) == limit {
				return tooMany("custom sections", int64(limit)+1, int64(limit))
			}
			custom := reader{data: body}
			o.CustomSections = append(o.CustomSections, custom.name())
			o.custom = append(o.custom, body[custom.pos:])
			if custom.err != nil {
				return fmt.Errorf("custom section: %w", custom.err)
			}
		case id == sectionTag:
			return errExceptions
		case rank < 0:
			r.malformed("unknown section %d", id)
		case rank <= last:
			r.malformed("the %s section is repeated or out of order", sectionNames[id])
		default:
			o.sections[id], last = body, rank
		}
	}
	return r.err
}

func (o *outline) decode(steps ...step) error {
	for _, s := range steps {
		if o.sections[s.section] == nil {
			continue
		}
		r := reader{data: o.sections[s.section]}
		s.read(&r)
		if err := r.finish(); err != nil {
			return fmt.Errorf("%s section: %w", sectionNames[s.section], err)
		}
	}
	return nil
}

func (o *outline) readTypes(r *reader) {
	list := func(what string) []byte {
		n := r.count(what, maxParams)
		start := r.pos
		for range n {
			r.valueType()
		}
		if n == 0 || r.err != nil {
			return nil
		}
		return bytes.Clone(r.data[start:r.pos])
	}
	for range r.count("types", maxTypes*o.headroom) {
		switch form := r.byte(); form {
		case typeFunc:
			o.types = append(o.types, signature{list("parameters"), list("results")})
		case 0x4e, 0x4f, 0x50, 0x5e, 0x5f:
			r.fail(errGC)
		default:
			r.malformed("unknown form of type %#x", form)
		}
	}
}

func (o *outline) signatureOf(function uint32) signature { return o.types[o.funcTypes[function]] }

func readKind(r *reader) byte {
	kind := r.byte()
	switch {
	case kind < kindTag:
		return kind
	case kind == kindTag:
		r.fail(errExceptions)
	default:
		r.malformed("unknown kind %d", kind)
	}
	return kindFunc
}

func (o *outline) readImports(r *reader) {
	for range r.count("imports", maxImports*o.headroom) {
		imp := Import{Module: r.name(), Name: r.name()}
		start := r.pos
		kind := readKind(r)
		switch kind {
		case kindFunc:
			if t := r.index("type", len(o.types)); r.err == nil {
				o.funcTypes = append(o.funcTypes, t)
				imp.Params, imp.Results = o.types[t].params, o.types[t].results
			}
		case kindTable:
			r.referenceType()
			r.bounds()
		case kindMemory:
			if o.imported[kindMemory] > 0 {
				r.fail(errMultiMemory)
			}
			o.MemoryPages, _ = r.bounds()
		case kindGlobal:
			r.valueType()
			r.byte()
		}
		imp.Kind = kindNames[kind]
		o.imported[kind]++
		o.Imports = append(o.Imports, imp)
		o.importDescs = append(o.importDescs, r.data[start:r.pos])
	}
}

func (o *outline) readFunctions(r *reader) {
	for range r.count("functions", maxFunctions*o.headroom) {
		o.funcTypes = append(o.funcTypes, r.index("type", len(o.types)))
	}
}

func (o *outline) readMemories(r *reader) {
	switch n := int64(r.u32()); {
	case n+int64(o.imported[kindMemory]) > 1:
		r.fail(errMultiMemory)
	case n == 1:
		o.MemoryPages, _ = r.bounds()
	}
}

func (o *outline) readExports(r *reader) {
	for range r.count("exports", maxExports*o.headroom) {
		exp := Export{Name: r.name()}
		ref := exportRef{kind: readKind(r)}
		if ref.kind != kindFunc {
			ref.index = r.u32()
		} else if ref.index = r.index("function", len(o.funcTypes)); r.err == nil {
			sig := o.signatureOf(ref.index)
			exp.Params, exp.Results = sig.params, sig.results
		}
		exp.Kind = kindNames[ref.kind]
		o.Exports = append(o.Exports, exp)
		o.exportRefs = append(o.exportRefs, ref)
	}
}
