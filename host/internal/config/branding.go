package config

import "regexp"

// Branding is the table [branding]: what the inspector is called, and its colour.
type Branding struct {
	Name       string `toml:"name"`
	Label      string `toml:"label"`
	Descriptor string `toml:"descriptor"`
	Accent     string `toml:"accent"`
}

var hexColour = regexp.MustCompile(`^#[0-9a-fA-F]{6}$`)

func (f *File) checkBranding() error {
	if accent := f.Branding.Accent; accent != "" && !hexColour.MatchString(accent) {
		return f.Errorf([]string{"branding", "accent"}, `accent is a colour of six hexadecimal digits, such as "#2f6fed"`)
	}
	return nil
}
