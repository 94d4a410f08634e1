package main

import (
	"io"
	"sync"
)

// output is standard output. It remembers a write that failed, so that a lost
// answer does not pass for success.
type output struct {
	file io.Writer
	mu   sync.Mutex
	err  error
	// broken, if set, is called at the first failure.
	broken func()
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.file.Write(p)
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil && o.err == nil {
		if o.err = err; o.broken != nil {
			o.broken()
		}
	}
	return n, err
}

func (o *output) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}
