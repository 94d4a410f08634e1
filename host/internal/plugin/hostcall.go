package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"foundry/host/internal/event"
	"foundry/host/internal/grant"
	"foundry/sdk/api"
)

// maxHostCallBytes bounds a request to the host, which may hold an HTTP body in base64.
const maxHostCallBytes = 24 << 20

var errRequestTooLarge = &api.Error{Code: api.CodeLimit, Message: fmt.Sprintf("a request to the host is at most %d MiB", maxHostCallBytes>>20)}

// hostCall answers the import "call" with an encoded [api.Reply].
func (c *call) hostCall(request []byte) []byte {
	switch {
	case c.host == nil:
		return encodeReply(nil, &api.Error{Code: api.CodeDenied, Message: "the host cannot be called while the plugin starts or makes its manifest"})
	case len(request) > maxHostCallBytes:
		return encodeReply(nil, errRequestTooLarge)
	}
	return c.exchange(opCall, bytes.Clone(request), func() answer {
		output, err := c.serve(request)
		refusal, refused := errors.AsType[*api.Error](err)
		if !refused {
			c.check(err)
		}
		return answer{data: encodeReply(output, refusal)}
	}).data
}

func (c *call) serve(request []byte) (any, error) {
	var call api.HostCall
	if err := json.Unmarshal(request, &call); err != nil {
		return nil, &api.Error{Code: api.CodeInvalid, Message: "the request to the host is malformed: " + err.Error()}
	}
	if call.Op == api.OpHTTP {
		return c.fetch(call.Request)
	}
	// Only a plugin that holds a raw secret can have one to store.
	scrubber := c.session.grants.Scrubber
	call.Type, call.Data = scrubber.String(call.Type), scrubber.JSON(call.Data)
	call.Key, call.Value = scrubber.String(call.Key), scrubber.JSON(call.Value)
	if call.Op == api.OpScript {
		return c.runScript(call.Data)
	}
	return c.host.Serve(c.ctx, call)
}

func encodeReply(output any, refusal *api.Error) []byte {
	reply := api.Reply{Error: refusal}
	if refusal == nil && output != nil {
		reply.Output = event.Marshal(output)
	}
	return event.Marshal(reply)
}

// deny puts a refusal into the journal, and returns the message with its remedy.
func (c *call) deny(refusal *grant.Refusal) string {
	target := c.quote(refusal.Target, 500)
	verb := "reach"
	if refusal.Kind == grant.KindSecret {
		verb = "send the secret"
	}
	message := fmt.Sprintf("plugin %q tried to %s %s, %s", c.session.module.name, verb, target, refusal.Reason)
	if remedy := c.session.grants.Remedy; remedy != nil {
		if advice := remedy(refusal); advice != "" {
			message += "; " + c.quote(advice, 2000)
		}
	}
	if message != c.lastDenial {
		c.lastDenial = message
		c.note(event.GrantDenied, event.Denial{Origin: c.origin, Kind: refusal.Kind, Target: target, Message: message})
	}
	return message
}
