package grant

import (
	"fmt"
	"regexp"
)

var profileName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)

// CheckProfile refuses what cannot be the name of a browser's profile, which is also a folder's.
func CheckProfile(name string) error {
	if !profileName.MatchString(name) {
		return fmt.Errorf("a profile's name is 1 to 64 letters, digits, dashes and underscores, which %.80q is not", name)
	}
	return nil
}
