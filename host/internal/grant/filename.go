package grant

import (
	"regexp"
	"runtime"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// level says how far a path is protected. It holds for all below the path too.
type level int

const (
	unprotected level = iota
	readOnly
	hidden
)

// foldName maps to one string all the names that some file system takes for the
// same file. It is used on every system, since Linux mounts such file systems
// too, and a folder may be copied to one.
func foldName(name string) string {
	if !isASCII(name) {
		name = strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Cf, r) {
				return -1 // HFS+ ignores these
			}
			return unicode.ToUpper(r)
		}, norm.NFD.String(name))
		name = norm.NFD.String(cases.Fold().String(name))
	}
	name = strings.ToLower(name)
	// Windows reads what follows a colon as a stream, and drops final dots and spaces.
	base, _, _ := strings.Cut(name, ":")
	if base = strings.TrimRight(base, ". "); base != "" {
		return base
	}
	return name
}

// nameLevel returns the protection that a folded name has wherever it is.
func nameLevel(folded string) level {
	switch {
	case folded == ".git", folded == "foundry.toml":
		return readOnly
	case folded == ".env":
		return hidden
	case strings.HasPrefix(folded, ".env."):
		switch folded[strings.LastIndexByte(folded, '.'):] {
		case ".example", ".sample", ".template":
			return unprotected
		}
		return hidden
	}
	return unprotected
}

// shortName matches what may be the 8.3 alias of another name, such as GIT~1.
var shortName = regexp.MustCompile(`^[^.]{0,6}~[0-9]+(\.[^.]{0,3})?[. ]*$`)

// isOneName reports whether this system takes name for exactly that entry of a folder.
func isOneName(name string) bool {
	return runtime.GOOS != "windows" ||
		!strings.ContainsAny(name, `\:`) && strings.TrimRight(name, ". ") == name
}
