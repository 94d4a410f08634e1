//go:build !unix

package cache

// checkPrivate relies on Windows, which keeps a user's cache folder to that user.
func checkPrivate(string) error { return nil }
