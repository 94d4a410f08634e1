package plugin

import "syscall"

// preferHugePages shortens the page faults of one large memory.fill, during which a
// guest cannot be stopped. The start is left alone, so that a small guest stays small.
func preferHugePages(mapping []byte) {
	const small = 16 << 20
	if len(mapping) > small {
		_ = syscall.Madvise(mapping[small:], syscall.MADV_HUGEPAGE)
	}
}
