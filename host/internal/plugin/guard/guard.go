package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

// Version changes whenever the output of [Rewrite] or [Hollow] does. It belongs in the key
// of any cache of that output.
const Version = 6

// The names by which a rewritten module and its host meet.
const (
	// Namespace holds YieldFunc and ExceededFunc.
	Namespace = "foundry:guard"
	// YieldFunc, () -> (), is called when the countdown runs out, which can be
	// every few microseconds. The host stops a guest by panicking in it.
	YieldFunc = "yield"
	// ExceededFunc, (i32) -> (), is called with the Limit that the guest has
	// passed. The guest traps if it returns.
	ExceededFunc = "exceeded"
	// EnvNamespace takes the place of extism:host/env in every import.
	EnvNamespace = "foundry:guard/env"
	// InitExport, () -> (), runs the start function, then _initialize or else
	// __wasm_call_ctors, then hs_init(0, 0). The host calls it once, first.
	InitExport = "foundry:init"
)

const (
	extismNamespace = "extism:host/env"
	reservedPrefix  = "foundry:"
)

// Errors for input that is not a whole core module.
var (
	ErrEmpty     = errors.New("the file is empty")
	ErrNotWasm   = errors.New("the file is not a WebAssembly module")
	errComponent = errors.New("the file is a WebAssembly component; build a core module, for wasip1 rather than wasip2")
	errTruncated = errors.New("the module is cut short; build or download it again")
)

// Limit is a bound whose breach traps the guest. It is the argument of
// [ExceededFunc], and an error fit to show to a user.
type Limit int32

// LimitStack is the bound on native stack, and so on call depth.
const LimitStack Limit = 1

func (l Limit) Error() string {
	if l == LimitStack {
		return fmt.Sprintf("call stack exhausted: the limit is %d MiB; look for runaway recursion", maxStack>>20)
	}
	return fmt.Sprintf("limit %d exceeded", int32(l))
}

// Rewrite checks a module and returns its guarded form. An instance of that
// form must be discarded after any trap or panic, which leaves its count of
// stack too low.
func Rewrite(ctx context.Context, module []byte) ([]byte, error) {
	m, err := read(ctx, module)
	if err != nil {
		return nil, err
	}
	if err := validate(ctx, m.withoutCustomSections()); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return m.guarded(), nil
}

// validated is thrown to leave CompileModule early.
type validated struct{}

// validate has wazero check a module. wazero offers that only as the first
// part of compiling. It asks for listeners between the two, and leaving there
// saves most of the time and memory.
func validate(ctx context.Context, module []byte) (err error) {
	config := wazero.NewRuntimeConfigInterpreter().WithCoreFeatures(api.CoreFeaturesV2).WithDebugInfoEnabled(false)
	runtime := wazero.NewRuntimeWithConfig(ctx, config)
	defer func() {
		if p := recover(); p != nil && p != (validated{}) {
			err = fmt.Errorf("invalid module: the validator failed on it: %v", p)
		}
		_ = runtime.Close(ctx)
	}()
	leave := experimental.FunctionListenerFactoryFunc(func(api.FunctionDefinition) experimental.FunctionListener { panic(validated{}) })
	if _, err := runtime.CompileModule(experimental.WithFunctionListenerFactory(ctx, leave), module); err != nil {
		// The message can quote every export's name and a whole operand stack.
		return fmt.Errorf("invalid module: %.300s; build or download it again", strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}
