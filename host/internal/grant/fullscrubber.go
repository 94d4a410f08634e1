package grant

// FullScrubber returns what the network scrubs from a response: every secret of the
// process, and its own secrets however short they are.
func (n *Network) FullScrubber() *Scrubber {
	n.once.Do(n.prepare)
	return n.scrubber
}
