//go:build !linux

package plugin

import (
	"errors"
	"os"
)

// sealedFile returns nil, so that each guest gets a copy of its snapshot.
func sealedFile(uint64, []extent) *os.File { return nil }

func mapPrivately(*os.File, []byte) error { return errors.ErrUnsupported }
