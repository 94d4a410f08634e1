package guard

import "slices"

// A lazyTable is a Go module's table of functions, whose slots are filled as they are
// first called. Go lists every function there, and wazero allocates for each in every
// instance, whether or not it is ever called.
//
// Each call_indirect becomes a call of the indirect function, which looks an empty slot
// up before it makes that call. The module cannot see this, since it has no other way to
// read its table.
type lazyTable struct {
	first     uint32   // the slot of functions[0]
	functions []uint32 // already moved
	typeIndex uint32   // of every call_indirect
}

const (
	// A look-up goes through two switches, since wazero's compiler is quadratic in the arms of one.
	pageShift = 7
	pageSlots = 1 << pageShift
	// indirectFrame is the native stack of the indirect function. Its callers count it as their own.
	indirectFrame = frameOverhead + 64
	// wazero reloads each mutable global after each call that a look-up makes. Go has eight.
	maxLazyGlobals = 16
	// priceSlot is for compiling one arm of a look-up.
	priceSlot = priceCall + priceBlock + priceEdge + priceReload*maxLazyGlobals + priceEdgePair*4*pageSlots
)

// findLazyTable returns nil for a module whose table is not used as Go's is.
func (m *module) findLazyTable() *lazyTable {
	exported := slices.ContainsFunc(m.exportRefs, func(ref exportRef) bool { return ref.kind == kindTable })
	if m.resumable == nil || m.mutableGlobals > maxLazyGlobals || m.readsTable || exported || len(m.tables) != 1 || len(m.indirectTypes) != 1 {
		return nil
	}
	t, r := &lazyTable{typeIndex: m.indirectTypes[0]}, reader{data: m.elements}
	if sig := m.types[t.typeIndex]; !slices.Equal(sig.params, oneI32) || !slices.Equal(sig.results, oneI32) {
		return nil
	}
	// There must be one segment, active and of indices, at a constant slot.
	if r.u32() != 1 || r.u32() != 0 || r.byte() != opI32Const {
		return nil
	}
	first, _, n := r.signed(5), r.byte(), r.u32()
	if first < 0 || first+int64(n) > int64(m.tables[0].minimum) || int(n) > len(m.funcTypes) {
		return nil
	}
	if m.totalCost()+priceSlot*int64(n) > maxModuleCost {
		return nil
	}
	t.first = uint32(first)
	for range n {
		t.functions = append(t.functions, r.u32())
	}
	return t
}

var oneI32 = []byte{typeI32}

// The functions of a lazy table come last: the indirect one, the look-up, and one for each page of slots.
func (m *module) indirectFunc() uint32 { return m.checkFunc() + addedFunctions + m.yieldFunc() }
func (m *module) lookUpFunc() uint32   { return m.indirectFunc() + 1 }

// elementSection only declares the functions, as ref.func requires.
func (t *lazyTable) elementSection() buffer {
	const functionKind = 0
	out := buffer{1, elementInactive | elementExplicit, functionKind}.u32(uint32(len(t.functions)))
	for _, f := range t.functions {
		out = out.u32(f)
	}
	return out
}

// addLazyFunctions needs no fuel or count of stack in them: none has a loop, and only the first calls the module.
func (m *module) addLazyFunctions(types *typeTable, add func(typeIndex uint32, body buffer)) {
	const argument, slot = 0, 1
	t, pages := m.lazy, slices.Collect(slices.Chunk(m.lazy.functions, pageSlots))
	add(types.indexOf([]byte{typeI32, typeI32}, oneI32), noLocals().
		op(opLocalGet, slot).op(opTableGet, 0).raw(opRefIsNull, opI32Eqz, opIf, typeEmpty, opElse).
		op(opLocalGet, slot).
		op(opLocalGet, slot).i32(int64(t.first)).raw(opI32Sub).op(opCall, m.lookUpFunc()).
		op(opTableSet, 0).raw(opEnd).
		op(opLocalGet, argument).op(opLocalGet, slot).op(opCallIndirect, t.typeIndex).raw(0, opEnd))

	lookUp := types.indexOf(oneI32, []byte{typeFuncref})
	add(lookUp, switchBody(buffer{}.i32(pageShift).raw(opI32ShrU), len(pages), func(out buffer, page int) buffer {
		return out.op(opLocalGet, 0).op(opCall, m.lookUpFunc()+1+uint32(page))
	}))
	for _, page := range pages {
		add(lookUp, switchBody(buffer{}.i32(pageSlots-1).raw(opI32And), len(page), func(out buffer, i int) buffer {
			return out.op(opRefFunc, page[i])
		}))
	}
}

// switchBody is a function that returns the reference of one of its arms, or null. The
// code of choose turns its parameter into the number of that arm.
func switchBody(choose buffer, arms int, arm func(out buffer, i int) buffer) buffer {
	out := noLocals().raw(slices.Repeat([]byte{opBlock, typeEmpty}, arms+1)...)
	out = out.op(opLocalGet, 0).raw(choose...).op(opBrTable, uint32(arms))
	for label := range arms + 1 {
		out = out.u32(uint32(label))
	}
	for i := range arms {
		out = arm(out.raw(opEnd), i).raw(opReturn)
	}
	return out.raw(opEnd, opRefNull, typeFuncref, opEnd)
}
