package guest

import (
	"context"

	"foundry/sdk/api"
)

// Host is what a plugin can ask of whatever runs it: Foundry, or sdktest.
type Host interface {
	// Call answers an [api.HostCall] with an [api.Reply], both as JSON.
	Call(request []byte) []byte
	// Config returns a setting or a secret, or "" if it is not set.
	Config(name string) string
	Log(level Level, message string)
}

// Level is the severity of a log line.
type Level string

// The levels that the host has a log function for.
const (
	Debug Level = "debug"
	Info  Level = "info"
	Warn  Level = "warn"
	Error Level = "error"
)

// Call is the call that a plugin is answering.
type Call struct {
	Host Host
	Run  api.Run
}

type callKey struct{}

// WithCall returns a context that leads back to call.
func WithCall(ctx context.Context, call *Call) context.Context {
	return context.WithValue(ctx, callKey{}, call)
}
