package modeltest

import (
	"strings"
	"testing"
)

func TestRequestsThatAProviderWouldRefuseAreCaught(t *testing.T) {
	call := func(id, arguments string) string {
		return `{"role":"assistant","tool_calls":[{"id":"` + id + `","function":{"name":"now","arguments":` + arguments + `}}]}`
	}
	const result, user = `{"role":"tool","tool_call_id":"x","content":"noon"}`, `{"role":"user","content":"Hi."}`
	good := call("x", `"{}"`)
	for want, messages := range map[string][]string{
		`id "" is empty`:          {call("", `"{}"`)},
		`id "x" is empty or`:      {good, result, good, result},
		"no JSON object":          {call("x", `"null"`), result},
		"cannot unmarshal object": {call("x", `{}`), result},
		"no open call":            {good, result, result},
		"before every call":       {good, user, result},
		"have no results":         {good},
		"message 0 is empty":      {`{"role":"assistant","content":null}`},
	} {
		if _, err := parseRequest([]byte(`{"messages":[` + strings.Join(messages, ",") + `]}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
