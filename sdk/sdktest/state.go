package sdktest

import (
	"slices"
	"strings"
	"sync"

	"foundry/sdk"
	"foundry/sdk/api"
)

const (
	maxKey        = 512
	maxValue      = 1 << 20
	maxScopeKeys  = 10_000
	maxScopeBytes = 64 << 20
	pageSize      = 100
)

// store is key-value state in memory.
type store struct {
	sync.Mutex
	scopes map[scopeID]*scope
}

type scopeID struct {
	kind api.Scope
	id   string
}

type scope struct {
	entries []api.Entry // sorted by key
	bytes   int
	// versions outlive their entries, so that a key's version grows across a delete.
	versions map[string]int64
}

func (s *store) perform(run sdk.Run, call api.HostCall) (any, *api.Error) {
	id := scopeID{kind: call.Scope}
	switch call.Scope {
	case api.ScopeConversation:
		id.id = run.ConversationID
	case api.ScopeInstance:
		id.id = run.InstanceID
	case api.ScopePlugin:
	default:
		return nil, fail(api.CodeInvalid, "there is no state scope %q", call.Scope)
	}

	s.Lock()
	defer s.Unlock()
	if s.scopes[id] == nil {
		s.scopes[id] = &scope{versions: map[string]int64{}}
	}
	if call.Op == api.OpStateList {
		return s.scopes[id].list(call.Prefix, call.After), nil
	}
	return s.scopes[id].access(call)
}

func (s *scope) find(key string) (int, bool) {
	return slices.BinarySearchFunc(s.entries, key, func(e api.Entry, key string) int { return strings.Compare(e.Key, key) })
}

// access gets, sets or deletes one key.
func (s *scope) access(call api.HostCall) (any, *api.Error) {
	if call.Key == "" {
		return nil, fail(api.CodeInvalid, "a state key cannot be empty")
	}
	if len(call.Key) > maxKey {
		return nil, fail(api.CodeLimit, "a state key may have %d bytes, not %d", maxKey, len(call.Key))
	}
	current := api.Entry{Key: call.Key}
	i, exists := s.find(call.Key)
	end := i
	if exists {
		current, end = s.entries[i], i+1
	}
	if call.Op == api.OpStateGet {
		return current, nil
	}
	if call.IfVersion != nil && *call.IfVersion != current.Version {
		return nil, fail(api.CodeConflict, "the key %q is at version %d, not %d", call.Key, current.Version, *call.IfVersion)
	}
	bytes := s.bytes - len(current.Value) + len(call.Value)
	switch {
	case call.Op == api.OpStateDelete:
		s.entries, s.bytes = slices.Delete(s.entries, i, end), bytes
		return nil, nil
	case len(call.Value) > maxValue:
		return nil, fail(api.CodeLimit, "a state value may have %d bytes, not %d", maxValue, len(call.Value))
	case !exists && len(s.entries) == maxScopeKeys, bytes > maxScopeBytes:
		return nil, fail(api.CodeLimit, "a state scope may hold %d keys and %d bytes", maxScopeKeys, maxScopeBytes)
	}
	s.versions[call.Key]++
	version := s.versions[call.Key]
	s.entries, s.bytes = slices.Replace(s.entries, i, end, api.Entry{Key: call.Key, Value: call.Value, Version: version}), bytes
	return api.Entry{Key: call.Key, Version: version}, nil
}

func (s *scope) list(prefix, after string) api.EntryPage {
	var page api.EntryPage
	start, _ := s.find(max(prefix, after+"\x00"))
	for _, entry := range s.entries[start:] {
		if !strings.HasPrefix(entry.Key, prefix) {
			break
		}
		if len(page.Entries) == pageSize {
			page.Next = page.Entries[pageSize-1].Key
			break
		}
		page.Entries = append(page.Entries, entry)
	}
	return page
}
