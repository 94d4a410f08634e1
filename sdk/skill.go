package sdk

import (
	"fmt"

	"foundry/sdk/api"
)

// Skill is instructions that are loaded on demand: by the user with /NAME, or by
// the model, which goes by the description. They survive compaction.
type Skill struct {
	Name         string
	Description  string
	Instructions string
}

func (s Skill) addTo(r *registry) {
	if s.Instructions == "" {
		panic(fmt.Sprintf("sdk: skill %q has no Instructions", s.Name))
	}
	if r.claim("hook or skill", s.Name, s) {
		r.Manifest.Skills = append(r.Manifest.Skills, api.Skill(s))
	}
}
