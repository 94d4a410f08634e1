package plugin

// preferHugePages does nothing, since macOS takes no such advice.
func preferHugePages([]byte) {}
