package plugin

import (
	"context"
	"fmt"
	"slices"

	wasm "github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

// wazero's WASI allocates and loops by its arguments, where no limit on memory or
// time reaches. These bounds are far above what any C library passes.
const (
	maxDescriptor    = 1 << 16
	maxIovecs        = 1 << 14
	maxSubscriptions = 1 << 12
	// maxPathArgument is over maxPathBytes, so that a path that is merely too long gets an errno.
	maxPathArgument = 1 << 20
)

// bound is a limit on some of a WASI function's i32 arguments.
type bound struct {
	what      string
	limit     uint32
	arguments []int
}

func pathLengths(arguments ...int) bound { return bound{"path length", maxPathArgument, arguments} }

var iovecCount = bound{"count of buffers", maxIovecs, []int{2}}

// wasiBounds leaves out sock_*, which fail at once since no descriptor is a socket.
var wasiBounds = map[string]bound{
	"fd_renumber": {"descriptor", maxDescriptor, []int{1}},
	"poll_oneoff": {"count of subscriptions", maxSubscriptions, []int{2}},

	"fd_read": iovecCount, "fd_pread": iovecCount, "fd_write": iovecCount, "fd_pwrite": iovecCount,

	"path_create_directory":   pathLengths(2),
	"path_filestat_get":       pathLengths(3),
	"path_filestat_set_times": pathLengths(3),
	"path_link":               pathLengths(3, 6),
	"path_open":               pathLengths(3),
	"path_readlink":           pathLengths(2),
	"path_remove_directory":   pathLengths(2),
	"path_rename":             pathLengths(2, 5),
	"path_symlink":            pathLengths(1, 4),
	"path_unlink_file":        pathLengths(2),
}

// descriptorChanges change what wazero keeps for a guest's first descriptors, which no snapshot holds.
var descriptorChanges = []string{"fd_close", "fd_renumber", "fd_readdir"}

// exited is the panic of a guest that calls proc_exit. It takes the place of
// wazero's own, which the Extism SDK turns into success when the status is 0.
type exited int32

func (e exited) Error() string {
	return fmt.Sprintf("it exited with the status %d instead of returning", int32(e))
}

// watchWASI returns what runs before a function, or nil. A listener is the one
// hook that the Extism SDK leaves on its copy of WASI.
func watchWASI(f wasm.FunctionDefinition) experimental.FunctionListener {
	// A guest can give itself any name, but its functions are not written in Go.
	if f.GoFunction() == nil || f.ModuleName() != wasi_snapshot_preview1.ModuleName {
		return nil
	}
	before := func(check func(c *call, params []uint64)) experimental.FunctionListenerFunc {
		return func(ctx context.Context, _ wasm.Module, _ wasm.FunctionDefinition, params []uint64, _ experimental.StackIterator) {
			check(ctx.Value(callKey{}).(*call), params)
		}
	}
	if f.Name() == "proc_exit" {
		return before(func(_ *call, params []uint64) { panic(exited(params[0])) })
	}
	b, bounded := wasiBounds[f.Name()]
	changes := slices.Contains(descriptorChanges, f.Name())
	if !bounded && !changes {
		return nil
	}
	return before(func(c *call, params []uint64) {
		if changes {
			c.unfit(usesDescriptors)
		}
		for _, i := range b.arguments {
			if n := uint32(params[i]); n > b.limit {
				c.halt(fmt.Errorf("it called %s with a %s of %d, and the limit is %d", f.Name(), b.what, n, b.limit))
			}
		}
	})
}
