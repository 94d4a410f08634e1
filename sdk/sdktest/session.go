package sdktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"sync/atomic"

	"foundry/internal/rules"
	"foundry/sdk/api"
	"foundry/sdk/internal/codec"
	"foundry/sdk/internal/guest"
)

const (
	maxEventData     = 64 << 10
	maxEventsPerCall = 1000
)

var eventTypePattern = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

// session is the host as one call sees it.
type session struct {
	host     Host
	kind     api.Kind
	readOnly bool
	emitted  atomic.Int64
}

func (s *session) Call(request []byte) []byte {
	var reply guest.Reply[any]
	var call api.HostCall
	if err := json.Unmarshal(request, &call); err != nil {
		reply.Error = fail(api.CodeInvalid, "%v", err)
	} else if output, failure := s.perform(call); failure != nil {
		reply.Error = failure
	} else {
		reply.Output = output
	}
	answer, _ := codec.Marshal(reply) // outputs are wire types, holding JSON that was just decoded
	return answer
}

func (s *session) perform(call api.HostCall) (any, *api.Error) {
	switch call.Op {
	case api.OpEmit:
		return nil, s.emit(call)
	case api.OpStateSet, api.OpStateDelete:
		if s.readOnly {
			return nil, fail(api.CodeDenied, "a read-only call cannot write state")
		}
		return s.host.state.perform(s.host.Run, call)
	case api.OpStateGet, api.OpStateList:
		return s.host.state.perform(s.host.Run, call)
	case api.OpScript:
		return s.runScript(call.Data)
	case api.OpHTTP:
		return s.fetch(*call.Request)
	}
	if writes, known := rules.Writes(call.Op); known {
		return s.guide(call, writes)
	}
	return nil, fail(api.CodeInvalid, "there is no operation %q", call.Op)
}

func (s *session) emit(call api.HostCall) *api.Error {
	switch {
	case !eventTypePattern.MatchString(call.Type):
		return fail(api.CodeInvalid, "the event type %q is not words of a-z, 0-9, _ and -, joined by dots", call.Type)
	case len(call.Data) > maxEventData:
		return fail(api.CodeLimit, "an event's data may have %d bytes, not %d", maxEventData, len(call.Data))
	case s.emitted.Add(1) > maxEventsPerCall:
		return fail(api.CodeLimit, "a call may emit %d events", maxEventsPerCall)
	}
	h := &s.host
	event := h.newEvent("plugin."+cmp.Or(h.plugin.Manifest.Name, "test")+"."+call.Type, call.Data)
	h.journal.Lock()
	defer h.journal.Unlock()
	h.journal.events = append(h.journal.events, event)
	return nil
}

func (s *session) Config(name string) string {
	h := &s.host
	for _, setting := range h.plugin.Manifest.Settings {
		if setting.Name != name {
			continue
		}
		if value, set := h.Settings[name]; set {
			return value
		}
		return setting.Default
	}
	for _, secret := range h.plugin.Manifest.Permissions.Secrets {
		if secret.Name != name {
			continue
		}
		if value, granted := h.Secrets[name]; !granted || secret.Raw {
			return value
		}
		return placeholder(name)
	}
	h.t.Errorf("the plugin reads the setting or secret %q, but does not pass it to sdk.Register", name)
	return ""
}

func (s *session) Log(level guest.Level, message string) {
	j := s.host.journal
	j.Lock()
	defer j.Unlock()
	j.logs = append(j.logs, string(level)+": "+message)
}

func fail(code api.Code, format string, args ...any) *api.Error {
	return &api.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
