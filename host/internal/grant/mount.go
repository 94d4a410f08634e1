package grant

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// Mount grants the host folder Dir at the path Guest.
type Mount struct {
	Guest, Dir string
	Write      bool
}

// drivePath matches what can only be a Windows path. C:/x is one only on
// Windows, and elsewhere is the folder C at /x.
var drivePath = regexp.MustCompile(`^[A-Za-z]:\\`)

// ParseMount parses "DIR[:GUEST]", where GUEST starts with a slash. Dir is
// returned as it was written, and Guest is "" if there is none.
func ParseMount(s string, write bool) (Mount, error) {
	m := Mount{Dir: s, Write: write}
	volume := len(filepath.VolumeName(s))
	if drivePath.MatchString(s) {
		volume = 2
	}
	if colon := strings.LastIndexByte(s, ':'); colon >= volume {
		guest := s[colon+1:]
		if !strings.HasPrefix(guest, "/") {
			return Mount{}, fmt.Errorf("folder %q: the guest path after the colon must start with a slash, as in ./docs:/docs", s)
		}
		m.Dir, m.Guest = s[:colon], path.Clean(guest)
	}
	if m.Dir == "" {
		return Mount{}, fmt.Errorf("folder %q: the host folder is missing; write DIR or DIR:/GUEST", s)
	}
	return m, nil
}
