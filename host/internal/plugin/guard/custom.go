package guard

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	nameSection         = "name"
	subsectionModule    = 0
	subsectionFunctions = 1
)

// stalePrefixes mark the custom sections that hold offsets into the code or
// indices of functions, which the rewrite makes wrong.
var stalePrefixes = []string{".debug_", "external_debug_info", "sourceMappingURL", "metadata.code.", "reloc.", "linking"}

// customSections encodes the custom sections of the guarded module. The one of
// names is last, since wazero fails on a module that ends in an empty section.
func (m *module) customSections() buffer {
	var out buffer
	for i, name := range m.CustomSections {
		stale := slices.ContainsFunc(stalePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if !stale && name != nameSection {
			out = out.section(sectionCustom, buffer{}.name(name).raw(m.custom[i]...))
		}
	}
	return out.section(sectionCustom, m.names())
}

// names keeps what a stack trace shows: the names of the module and functions.
func (m *module) names() buffer {
	out := buffer{}.name(nameSection)
	r := m.subsection(subsectionModule)
	if name := r.name(); r.err == nil {
		out = out.section(subsectionModule, buffer{}.name(name))
	}
	var names vector
	add := func(function uint32, name string) { names.add(buffer{}.u32(function).name(name)) }
	for f, name := range m.functionNames() {
		if f >= m.yieldFunc() {
			f = m.moved(f)
		}
		add(f, name)
	}
	add(m.checkFunc(), "foundry:check")
	add(m.initFunc(), InitExport)
	for i, imp := range m.importedFunctions() {
		add(m.moved(uint32(i)), "foundry:import:"+imp.Name)
	}
	if m.lazy != nil {
		add(m.indirectFunc(), "foundry:indirect")
	}
	return out.section(subsectionFunctions, names.encode())
}

// subsection finds a part of the name section. The reader is empty if none.
func (m *module) subsection(id byte) reader {
	if i := slices.Index(m.CustomSections, nameSection); i >= 0 {
		for r := (reader{data: m.custom[i]}); r.more(); {
			if found, body := r.byte(), r.sized(); found == id {
				return reader{data: body}
			}
		}
	}
	return reader{}
}

// functionNames yields the original's names in order of index. A fault in a
// custom section does not make a module invalid, so it only ends the list.
func (m *module) functionNames() iter.Seq2[uint32, string] {
	return func(yield func(uint32, string) bool) {
		r := m.subsection(subsectionFunctions)
		var next uint32
		for range r.count("names", len(m.funcTypes)) {
			f, name := r.index("function", len(m.funcTypes)), r.sized()
			if r.err != nil || f < next {
				return
			}
			next = f + 1
			if name = name[:min(len(name), maxNameBytes)]; utf8.Valid(name) && !yield(f, string(name)) {
				return
			}
		}
	}
}

// describe names a function of the original for an error.
func (m *module) describe(function uint32) string {
	for f, name := range m.functionNames() {
		if f == function {
			return fmt.Sprintf("%d %.100q", f, name)
		}
	}
	return fmt.Sprint(function)
}
