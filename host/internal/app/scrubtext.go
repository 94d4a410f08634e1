package app

// Scrubbing returns a function that takes the project's secrets and keys out of a text.
func (p *Project) Scrubbing() func(text string) string { return p.newScrubber().String }
