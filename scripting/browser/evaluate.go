package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

const maxEvaluatedBytes = 4 << 20

// Evaluate runs JavaScript in the current tab as the page's own, and returns its
// value as JSON. It waits for a promise, and calls a function.
//
// Such code can do all that the page can, so it is not kept from secrets that
// are filled in later. It is refused while a field holds one.
func (s *Session) Evaluate(ctx context.Context, source string) (json.RawMessage, error) {
	if len(source) > maxValueBytes {
		return nil, fmt.Errorf("the expression is over the limit of %d bytes", maxValueBytes)
	}
	return onTab(ctx, s, navigationTimeout, func(ctx context.Context, t *tab) (json.RawMessage, error) {
		if held, _, err := t.secretsHeld(ctx); err != nil {
			return nil, err
		} else if held {
			return nil, errors.New("a field of this page holds a secret; submit or empty it first")
		}
		var e evaluation
		defer t.send("Runtime.releaseObjectGroup", object{"objectGroup": "evaluated"})
		if err := t.send("Runtime.evaluate", object{"expression": source, "objectGroup": "evaluated", "userGesture": true, "replMode": true}).wait(ctx, &e); err != nil {
			return nil, err
		}
		if id := e.Result.ObjectID; id != "" && e.err() == nil {
			e = evaluation{}
			if err := t.send("Runtime.callFunctionOn", object{
				"objectId": id, "awaitPromise": true, "returnByValue": true, "userGesture": true,
				"functionDeclaration": `async function() { return JSON.parse(JSON.stringify(await (typeof this === "function" ? this() : this)) ?? "null") }`,
			}).wait(ctx, &e); err != nil {
				return nil, err
			}
		}
		if err := e.err(); err != nil {
			return nil, errors.New(s.secrets.show(err.Error(), maxTextShown))
		}
		if len(e.Result.Value) > maxEvaluatedBytes {
			return nil, fmt.Errorf("the value is over the limit of %d MiB", maxEvaluatedBytes>>20)
		}
		var value any
		_ = json.Unmarshal(e.Result.Value, &value) // undefined has no JSON, and is null
		return json.Marshal(s.secrets.scrubValue(value))
	})
}

func (s *secrets) scrubValue(value any) any {
	switch v := value.(type) {
	case string:
		return s.scrub(v)
	case []any:
		for i := range v {
			v[i] = s.scrubValue(v[i])
		}
	case object:
		scrubbed := object{}
		for key, item := range v {
			scrubbed[s.scrub(key)] = s.scrubValue(item)
		}
		return scrubbed
	}
	return value
}
