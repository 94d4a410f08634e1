package guard

// guarded writes the guarded form of a module that has been validated.
func (m *module) guarded() []byte {
	types := typeTable{vector: vectorOf(m.sections[sectionType]), added: map[string]uint32{}}
	sections := m.sections
	sections[sectionImport] = m.importSection(&types)
	sections[sectionFunction], sections[sectionCode] = m.functionSections(&types)
	sections[sectionType] = types.encode()
	sections[sectionTable] = m.tableSection()
	sections[sectionGlobal] = m.globalSection()
	sections[sectionExport] = m.exportSection()
	sections[sectionStart] = nil
	sections[sectionElement] = m.elements
	if m.lazy != nil {
		sections[sectionElement] = m.lazy.elementSection()
	}
	if m.resumable != nil {
		sections[sectionDataCount], sections[sectionData] = m.resumable.dataSections()
	}
	custom := m.customSections()
	return assemble(&sections, len(custom)).raw(custom...)
}

// A typeTable is the original's types, followed by those that the guard needs.
type typeTable struct {
	vector
	added map[string]uint32
}

func (t *typeTable) indexOf(params, results []byte) uint32 {
	encoded := buffer{typeFunc}.sized(params).sized(results)
	i, ok := t.added[string(encoded)]
	if !ok {
		i = t.add(encoded)
		t.added[string(encoded)] = i
	}
	return i
}

func (t *typeTable) blockType(results []byte) buffer {
	switch len(results) {
	case 0:
		return buffer{typeEmpty}
	case 1:
		return results
	default:
		return buffer{}.signed(int64(t.indexOf(nil, results)))
	}
}

func (m *module) importSection(types *typeTable) buffer {
	var imports vector
	for i, imp := range m.Imports {
		if imp.Module == extismNamespace {
			imp.Module = EnvNamespace
		}
		imports.add(buffer{}.name(imp.Module).name(imp.Name).raw(m.importDescs[i]...))
	}
	imports.add(buffer{}.name(Namespace).name(YieldFunc).op(kindFunc, types.indexOf(nil, nil)))
	imports.add(buffer{}.name(Namespace).name(ExceededFunc).op(kindFunc, types.indexOf([]byte{typeI32}, nil)))
	return imports.encode()
}

// importedFunctions lists the imports that are functions, by function index.
func (m *module) importedFunctions() []Import {
	var functions []Import
	for _, imp := range m.Imports {
		if imp.Kind == kindNames[kindFunc] {
			functions = append(functions, imp)
		}
	}
	return functions
}

func (m *module) functionSections(types *typeTable) (functions, code buffer) {
	var declared vector
	bodies := make(buffer, 0, len(m.sections[sectionCode])*5/4)
	add := func(typeIndex uint32, body buffer) {
		declared.add(buffer{}.u32(typeIndex))
		bodies = bodies.sized(body)
	}
	var scratch buffer
	for i := range m.bodies {
		t := m.funcTypes[m.imported[kindFunc]+i]
		scratch = m.metered(scratch[:0], i, types.blockType(m.types[t].results))
		add(t, scratch)
	}
	add(types.indexOf(nil, nil), m.checkBody())
	add(types.indexOf(nil, nil), m.initBody())
	add(types.indexOf(nil, nil), noLocals().raw(opEnd))
	for i, imp := range m.importedFunctions() {
		add(m.funcTypes[i], m.thunkBody(imp, uint32(i)))
	}
	if m.lazy != nil {
		m.addLazyFunctions(types, add)
	}
	return declared.encode(), buffer{}.u32(declared.n).raw(bodies...)
}

// tableSection shares the elements that are left under the cap equally among
// the tables that can grow. wazero then makes table.grow fail at the maximum.
func (m *module) tableSection() buffer {
	if len(m.tables) == 0 {
		return nil
	}
	spare, growing := uint32(maxTableElements), uint32(0)
	for _, t := range m.tables {
		spare -= t.minimum
		if t.maximum > t.minimum {
			growing++
		}
	}
	const hasMaximum = 1
	var tables vector
	for _, t := range m.tables {
		tables.add(buffer{t.elementType, hasMaximum}.u32(t.minimum).u32(min(t.maximum, t.minimum+spare/max(growing, 1))))
	}
	return tables.encode()
}

func (m *module) globalSection() buffer {
	const constant, mutable = 0, 1
	globals := m.globals
	globals.add(buffer{typeI32, mutable}.i32(quantum).raw(opEnd))
	globals.add(buffer{typeI32, mutable}.i32(maxStack).raw(opEnd))
	for _, f := range m.referenced {
		globals.add(buffer{typeFuncref, constant}.op(opRefFunc, m.moved(f)).raw(opEnd))
	}
	if m.resumable != nil {
		globals.add(buffer{typeI32, mutable}.i32(0).raw(opEnd))
	}
	return globals.encode()
}

func (m *module) exportSection() buffer {
	var exports vector
	for i, exp := range m.Exports {
		if isInitializer(exp) {
			continue
		}
		ref := m.exportRefs[i]
		if ref.kind == kindFunc {
			ref.index = m.moved(ref.index)
		}
		exports.add(buffer{}.name(exp.Name).op(ref.kind, ref.index))
	}
	exports.add(buffer{}.name(InitExport).op(kindFunc, m.initFunc()))
	if m.resumable != nil {
		m.exportState(&exports)
	}
	return exports.encode()
}
