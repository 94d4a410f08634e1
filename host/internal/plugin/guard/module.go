package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// A module is an original that is within the limits, with all that is needed
// to write its guarded form.
type module struct {
	*outline

	tables         []table
	globals        vector // with function indices already moved
	elements       buffer // likewise; the whole section
	mutableGlobals int    // an imported one counts as mutable
	initializers   []uint32
	bodies         []body
	locals         int64 // of all bodies
	cost           int64 // of compiling

	variables []uint32 // its own mutable globals
	segments  []segment
	// hiddenState is set if it can change a table or a segment, or has a global or
	// a segment that its host could not restore.
	hiddenState bool
	resumable   *resumable

	readsTable    bool
	indirectTypes []uint32 // the first two that call_indirect names
	lazy          *lazyTable

	// Each function that a ref.func names gets a constant global.
	referenced []uint32
	refGlobal  map[uint32]uint32
}

type table struct {
	elementType      byte
	minimum, maximum uint32
}

func read(ctx context.Context, original []byte) (*module, error) {
	if len(original) > maxModuleBytes {
		return nil, tooMany("bytes in the module", int64(len(original)), maxModuleBytes)
	}
	o, err := readOutline(original, 1)
	if err != nil {
		return nil, err
	}
	m := &module{outline: o, mutableGlobals: o.imported[kindGlobal], refGlobal: map[uint32]uint32{}}
	if err := m.checkInterface(); err != nil {
		return nil, err
	}
	if m.cost = m.outlineCost(); m.cost > maxModuleCost {
		return nil, errTooLarge
	}
	err = m.decode(
		step{sectionTable, m.readTables},
		step{sectionGlobal, m.readGlobals},
		step{sectionStart, m.readStart},
		step{sectionElement, m.readElements},
		step{sectionData, m.readData},
		step{sectionCode, func(r *reader) { m.readCode(ctx, r) }},
	)
	if err != nil {
		return nil, err
	}
	if err := m.findInitializers(); err != nil {
		return nil, err
	}
	m.resumable = m.findResumable()
	m.lazy = m.findLazyTable()
	return m, nil
}

// The guarded module's functions are, in order: the original's imports, the
// guard's imports, the original's own functions, the guard's own, a thunk
// for each of the original's imports, and those of a lazy table.
const (
	addedImports   = 2
	addedFunctions = 3
)

func (m *module) yieldFunc() uint32    { return uint32(m.imported[kindFunc]) }
func (m *module) exceededFunc() uint32 { return m.yieldFunc() + 1 }
func (m *module) checkFunc() uint32    { return uint32(len(m.funcTypes)) + addedImports }
func (m *module) initFunc() uint32     { return m.checkFunc() + 1 }
func (m *module) resumeFunc() uint32   { return m.checkFunc() + 2 }

// moved maps a function of the original to the one that stands for it. Every
// reference goes through here, so an import is reached only by its thunk.
func (m *module) moved(function uint32) uint32 {
	if function < m.yieldFunc() {
		return m.checkFunc() + addedFunctions + function
	}
	return function + addedImports
}

// The guard's globals follow the original's: two counters, references, and
// last DrewExport if the module can be resumed.
const addedCounters = 2

func (m *module) globalCount() int    { return m.imported[kindGlobal] + int(m.globals.n) }
func (m *module) fuelGlobal() uint32  { return uint32(m.globalCount()) }
func (m *module) stackGlobal() uint32 { return m.fuelGlobal() + 1 }

// reference returns the global that holds a reference to a function.
func (m *module) reference(function uint32) uint32 {
	global, ok := m.refGlobal[function]
	if !ok {
		global = m.fuelGlobal() + addedCounters + uint32(len(m.referenced))
		m.refGlobal[function] = global
		m.referenced = append(m.referenced, function)
	}
	return global
}

func (m *module) checkInterface() error {
	if m.imported[kindTable] > 0 {
		return errTableImport
	}
	for _, imp := range m.Imports {
		if imp.Module == Namespace || imp.Module == EnvNamespace {
			return fmt.Errorf("the module imports %q from %q, which is reserved; load the module as it was built", imp.Name, imp.Module)
		}
	}
	for _, exp := range m.Exports {
		if strings.HasPrefix(exp.Name, reservedPrefix) {
			return fmt.Errorf("the module exports %q, and names that start with %q are reserved; rename it", exp.Name, reservedPrefix)
		}
	}
	return nil
}

// The exports that the Extism SDK would call by itself.
const (
	reactorInit = "_initialize"
	commandInit = "__wasm_call_ctors"
	haskellInit = "hs_init"
)

func isInitializer(exp Export) bool {
	return exp.Kind == kindNames[kindFunc] && (exp.Name == reactorInit || exp.Name == commandInit || exp.Name == haskellInit)
}

func (m *module) findInitializers() error {
	found := map[string]uint32{}
	for i, exp := range m.Exports {
		if isInitializer(exp) {
			found[exp.Name] = m.exportRefs[i].index
		}
	}
	for _, name := range []string{reactorInit, commandInit} {
		// The SDK passes over one that takes arguments.
		if f, ok := found[name]; ok && len(m.signatureOf(f).params) == 0 {
			m.initializers = append(m.initializers, f)
			break
		}
	}
	if f, ok := found[haskellInit]; ok {
		if string(m.signatureOf(f).params) != string([]byte{typeI32, typeI32}) {
			return errors.New("the export hs_init must take two i32 arguments")
		}
		m.initializers = append(m.initializers, f)
	}
	return nil
}

func (m *module) readStart(r *reader) {
	m.initializers = append(m.initializers, r.index("function", len(m.funcTypes)))
}

func (m *module) readTables(r *reader) {
	var total int64
	for range r.count("tables", maxTables) {
		t := table{elementType: r.referenceType()}
		t.minimum, t.maximum = r.bounds()
		total += int64(t.minimum)
		m.tables = append(m.tables, t)
	}
	if total > maxTableElements {
		r.fail(tooMany("table elements", total, maxTableElements))
	}
}

// constant copies a constant expression to out.
func (m *module) constant(r *reader, out buffer) buffer {
	start := r.pos
	var in instruction
	m.instruction(r, &in)
	switch in.op {
	case opRefFunc:
		out = out.op(opRefFunc, m.moved(in.index))
	case opGlobalGet:
		if int(in.index) >= m.imported[kindGlobal] {
			r.fail(errExtendedConst)
		}
		fallthrough
	case opI32Const, opI64Const, opF32Const, opF64Const, opV128Const, opRefNull:
		out = out.raw(r.data[start:r.pos]...)
	default:
		r.malformed("instruction %#x in a constant expression", in.op)
	}
	if r.byte() != opEnd {
		r.fail(errExtendedConst)
	}
	return out.raw(opEnd)
}

func (m *module) readGlobals(r *reader) {
	for range r.count("globals", maxGlobals) {
		valueType, mutable := r.valueType(), r.byte()
		if mutable != 0 {
			m.mutableGlobals++
			m.variables = append(m.variables, uint32(m.globalCount()))
			m.hiddenState = m.hiddenState || valueType != typeI32 && valueType != typeI64
		}
		m.globals.add(m.constant(r, buffer{valueType, mutable}))
	}
}

// The bits of an element segment's flags.
const (
	elementInactive    = 1 << iota
	elementExplicit    // names its table, or if inactive is only a declaration
	elementExpressions // holds expressions rather than function indices
)

func (m *module) readElements(r *reader) {
	segments := r.count("element segments", maxSegments)
	out := buffer{}.u32(uint32(segments))
	total := 0
	for range segments {
		flags := r.index("kind of element segment", 8)
		out = out.u32(flags)
		if flags&elementInactive == 0 {
			if flags&elementExplicit != 0 {
				out = out.u32(r.u32())
			}
			out = m.constant(r, out)
		}
		switch {
		case flags&(elementInactive|elementExplicit) == 0:
		case flags&elementExpressions != 0:
			out = out.raw(r.referenceType())
		default:
			out = out.raw(r.byte())
		}
		n := r.count("elements", maxElements)
		if total += n; total > maxElements {
			r.fail(tooMany("elements", int64(total), maxElements))
			return
		}
		out = out.u32(uint32(n))
		for range n {
			if flags&elementExpressions != 0 {
				out = m.constant(r, out)
			} else {
				out = out.u32(m.moved(r.index("function", len(m.funcTypes))))
			}
		}
	}
	m.elements = out
}

// readData leaves the section as it is, since it names no function.
func (m *module) readData(r *reader) {
	const passive, explicit = 1, 2
	var scratch buffer
	for range r.count("data segments", maxSegments) {
		kind := r.index("kind of data segment", 3)
		if kind == explicit && r.u32() != 0 {
			r.fail(errMultiMemory)
		}
		if scratch = scratch[:0]; kind != passive {
			scratch = m.constant(r, scratch)
		}
		if bytes, offset := r.sized(), (reader{data: scratch}); offset.byte() == opI32Const {
			m.segments = append(m.segments, segment{offset.signed(32), bytes})
		} else {
			m.hiddenState = true
		}
	}
}

func (m *module) readCode(ctx context.Context, r *reader) {
	if len(r.data) > maxCodeBytes {
		r.fail(tooMany("bytes of code", int64(len(r.data)), maxCodeBytes))
	}
	n := r.count("functions", maxFunctions)
	if declared := len(m.funcTypes) - m.imported[kindFunc]; n != declared {
		r.malformed("%d bodies for %d functions", n, declared)
	}
	s := scanner{m: m}
	for f := m.yieldFunc(); int(f) < len(m.funcTypes) && r.err == nil; f++ {
		if err := ctx.Err(); err != nil {
			r.fail(err)
			return
		}
		b, err := s.scan(m.signatureOf(f), r.sized())
		if err != nil {
			r.fail(fmt.Errorf("function %s: %w", m.describe(f), err))
		}
		m.bodies = append(m.bodies, b)
		if len(m.referenced) > maxGlobals {
			r.fail(tooMany("functions named by ref.func", int64(len(m.referenced)), maxGlobals))
		}
		if m.locals += int64(b.scratch); m.locals > maxModuleLocals {
			r.fail(tooMany("locals in all functions", m.locals, maxModuleLocals))
		}
		if m.cost += b.cost; m.totalCost() > maxModuleCost {
			r.fail(errTooLarge)
		}
	}
}

// withoutCustomSections is the original as wazero may see it. Custom sections
// have no bearing on validity, and wazero trusts the counts in the one of names.
func (m *module) withoutCustomSections() []byte {
	return assemble(&m.sections, 0)
}

// assemble joins sections into a module, with room for extra bytes after them.
func assemble(sections *[sectionTag][]byte, extra int) buffer {
	size := len(header) + extra
	for _, body := range sections {
		size += len(body) + 6
	}
	out := append(make(buffer, 0, size), header...)
	for _, id := range sectionOrder {
		if sections[id] != nil {
			out = out.section(id, sections[id])
		}
	}
	return out
}
