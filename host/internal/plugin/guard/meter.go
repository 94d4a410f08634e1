package guard

// spend subtracts from a counter the operand that amount pushes.
func spend(out buffer, counter uint32, amount buffer) buffer {
	return out.op(opGlobalGet, counter).raw(amount...).raw(opI32Sub).op(opGlobalSet, counter)
}

func spendFixed(out buffer, counter uint32, amount int64) buffer {
	var room [8]byte
	return spend(out, counter, buffer(room[:0]).i32(amount))
}

// callIfNegative calls the check function if the top operand is negative, and
// leaves that arm open. wazero lays out the empty arm first, so the usual case
// falls through.
func (m *module) callIfNegative(out buffer) buffer {
	return out.i32(0).raw(opI32GeS, opIf, typeEmpty, opElse).op(opCall, m.checkFunc())
}

func (m *module) checkIfNegative(out buffer) buffer { return m.callIfNegative(out).raw(opEnd) }

func (m *module) charge(out buffer, fuel int64) buffer {
	out = spendFixed(out, m.fuelGlobal(), fuel)
	return m.checkIfNegative(out.op(opGlobalGet, m.fuelGlobal()))
}

// metered writes a function's locals and code with its edits made. results is
// the block type of what it returns. A function that does not call is always the
// top frame, and is not counted.
func (m *module) metered(out buffer, index int, results buffer) buffer {
	b := new(m.bodies[index])
	if b.indirect && m.lazy != nil {
		b.frame += indirectFrame
	}
	if b.needsScratch {
		locals := vectorOf(b.locals)
		locals.add(buffer{1, typeI32})
		out = out.raw(locals.encode()...)
	} else {
		out = out.raw(b.locals...)
	}
	out = m.markDraw(out, index)
	if !b.calls && b.fuel != 0 {
		out = m.charge(out, b.fuel)
	}
	wrapper := b.span.blockType
	if wrapper == nil {
		wrapper = results
	}
	var done uint32
	for _, e := range b.edits {
		out = m.apply(out.raw(b.code[done:e.start]...), b, e, wrapper)
		done = e.end
	}
	return out.raw(b.code[done:]...)
}

// countFrame spends a function's frame, and its fuel if it has any.
func (m *module) countFrame(out buffer, b *body) buffer {
	out = spendFixed(out, m.stackGlobal(), b.frame).op(opGlobalGet, m.stackGlobal())
	if b.fuel == 0 {
		// With no way back from the call, wazero saves no registers for it.
		return m.callIfNegative(out).raw(opUnreachable, opEnd)
	}
	out = spendFixed(out, m.fuelGlobal(), b.fuel).op(opGlobalGet, m.fuelGlobal())
	return m.checkIfNegative(out.raw(opI32Or))
}

func (m *module) apply(out buffer, b *body, e edit, wrapper buffer) buffer {
	switch e.kind {
	case editEnter:
		// The block takes over the span's label, so every way out gives the frame back.
		return m.countFrame(out, b).raw(opBlock).raw(wrapper...)
	case editLeave:
		return out.raw(opEnd).op(opGlobalGet, m.stackGlobal()).i32(b.frame).raw(opI32Add).op(opGlobalSet, m.stackGlobal())
	case editCall:
		return out.op(opCall, e.value)
	case editIndirect:
		if m.lazy == nil {
			return out.raw(b.code[e.start:e.end]...)
		}
		return out.op(opCall, m.indirectFunc())
	case editReference:
		return out.op(opGlobalGet, e.value)
	case editReturn:
		if !b.span.holds(e.start) {
			return out.raw(opReturn)
		}
		return out.op(opBr, e.value)
	case editLoop:
		// Starting the loop again after the call spares its body a join of paths.
		out = spendFixed(out, m.fuelGlobal(), int64(e.value)).op(opGlobalGet, m.fuelGlobal())
		return m.callIfNegative(out).op(opBr, 1).raw(opEnd)
	case editLength:
		out = out.op(opLocalTee, b.scratch)
		out = spend(out, m.fuelGlobal(), buffer{}.op(opLocalGet, b.scratch).i32(int64(e.value)).raw(opI32ShrU))
		return m.checkIfNegative(out.op(opGlobalGet, m.fuelGlobal()))
	default:
		return m.charge(out, int64(e.value))
	}
}

// noLocals starts the body of a function that has only its parameters.
func noLocals() buffer { return buffer{0} }

// checkBody is the function that runs when either counter is negative.
func (m *module) checkBody() buffer {
	return noLocals().
		op(opGlobalGet, m.stackGlobal()).i32(0).raw(opI32LtS, opIf, typeEmpty).
		i32(int64(LimitStack)).op(opCall, m.exceededFunc()).raw(opUnreachable, opEnd).
		op(opCall, m.yieldFunc()).
		i32(quantum).op(opGlobalSet, m.fuelGlobal()).raw(opEnd)
}

func (m *module) initBody() buffer {
	out := noLocals()
	if m.resumable != nil {
		out = m.resumable.copyImage(out)
	}
	for _, f := range m.initializers {
		sig := m.signatureOf(f)
		for range sig.params {
			out = out.i32(0)
		}
		out = out.op(opCall, m.moved(f))
		for range sig.results {
			out = out.raw(opDrop)
		}
	}
	return out.raw(opEnd)
}

// accessors are the imports of extism:host/env that take constant time. A guest
// calls them for every eight bytes of its input and output.
var accessors = map[string]bool{
	"load_u8": true, "load_u64": true, "store_u8": true, "store_u64": true,
	"input_load_u8": true, "input_load_u64": true, "input_length": true,
}

// thunkBody is the function that stands for an imported one.
func (m *module) thunkBody(imp Import, function uint32) buffer {
	out := noLocals()
	if imp.Module == extismNamespace && accessors[imp.Name] {
		out = m.charge(out, fuelAccessor)
	} else {
		out = out.op(opCall, m.checkFunc())
	}
	for i := range imp.Params {
		out = out.op(opLocalGet, uint32(i))
	}
	return out.op(opCall, function).raw(opEnd)
}
