package main

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"foundry/sdk"
)

const (
	defaultLimit = 50
	maxLimit     = 200
)

type logInput struct {
	Run      string `json:"run,omitempty" jsonschema:"only this run"`
	Tool     string `json:"tool,omitempty" jsonschema:"only calls of this tool"`
	Failures bool   `json:"failures,omitempty" jsonschema:"only what failed or was refused"`
	Before   int64  `json:"before,omitempty" jsonschema:"only records before this sequence, to continue a listing"`
	Limit    uint   `json:"limit,omitempty" jsonschema:"how many records; 50 by default and 200 at most"`
}

func (in logInput) selects(r record) bool {
	return (in.Run == "" || in.Run == r.RunID) &&
		(in.Tool == "" || in.Tool == r.Tool) &&
		(in.Before == 0 || r.Sequence < in.Before) &&
		(!in.Failures || strings.HasSuffix(r.Type, ".failed") || r.Type == "grant.denied")
}

type logPage struct {
	Records []record `json:"records"`
	// Before continues the listing, if there is more.
	Before int64 `json:"before,omitempty"`
}

// auditLog shows an end user only their own records. A call without an owner is
// the operator's, and sees them all.
func auditLog(ctx context.Context, in logInput) (logPage, error) {
	caller := sdk.RunOf(ctx)
	limit := int(min(cmp.Or(in.Limit, defaultLimit), maxLimit))
	page := logPage{Records: []record{}}
	for entry, err := range sdk.PluginState.List(ctx, recordPrefix) {
		var s stored
		if err == nil {
			err = json.Unmarshal(entry.Value, &s)
		}
		if err != nil {
			return logPage{}, err
		}
		visible := caller.Owner == "" || caller.Owner == s.Owner && caller.InstanceID == s.InstanceID
		if !visible || !in.selects(s.Record) {
			continue
		}
		if len(page.Records) == limit {
			page.Before = page.Records[limit-1].Sequence
			break
		}
		page.Records = append(page.Records, s.Record)
	}
	return page, nil
}
