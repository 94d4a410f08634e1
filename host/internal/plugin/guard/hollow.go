package guard

// Hollow returns a guarded module with a trap in place of each function's code. It
// takes no time to validate, and is all that an engine needs beside native code
// that it has compiled from the whole.
func Hollow(guarded []byte) ([]byte, error) {
	o, err := readOutline(guarded, rewrittenHeadroom)
	if err != nil {
		return nil, err
	}
	var code vector
	for range len(o.funcTypes) - o.imported[kindFunc] {
		code.add(buffer{}.sized(noLocals().raw(opUnreachable, opEnd)))
	}
	o.sections[sectionCode] = code.encode()
	out := assemble(&o.sections, 0)
	for i, name := range o.CustomSections {
		out = out.section(sectionCustom, buffer{}.name(name).raw(o.custom[i]...))
	}
	return out, nil
}
