package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"foundry/host/internal/event"
	"foundry/host/internal/schema"
)

// kit is one table of operations, which the files of its bindings fill in.
type kit struct {
	// guide tells the model what the tool is for.
	guide      string
	operations []operation
	// onFailure may keep evidence of a script that failed.
	onFailure func(ctx context.Context, c *call)
	// login shows a window on the granted profile until the person closes it.
	login func(ctx context.Context, c *call, url string) error
}

var browserKit, sandboxKit kit

// operation is one function of a script.
type operation struct {
	name, description string
	schema            func() inputSchema
	perform           func(ctx context.Context, c *call, input json.RawMessage) (any, error)
	// granted is nil for an operation that needs no grant of its own.
	granted func(*scope) bool
	remedy  string
}

type inputSchema struct {
	json json.RawMessage
	// fields is the short form, such as "{id, path, mode?}".
	fields   string
	compiled func() (*schema.Schema, error)
}

// op binds a function. Its input is checked against the schema of In.
func op[In, Out any](name, description string, perform func(context.Context, *call, In) (Out, error)) operation {
	o := operation{name: name, description: description, schema: sync.OnceValue(schemaOf[In])}
	o.perform = func(ctx context.Context, c *call, input json.RawMessage) (any, error) {
		var in In
		compiled, err := o.schema().compiled()
		if err == nil {
			err = compiled.Validate(input)
		}
		if err == nil {
			err = json.Unmarshal(input, &in)
		}
		if err != nil {
			return nil, fmt.Errorf("%w; it takes %s", err, o.schema().fields)
		}
		return perform(ctx, c, in)
	}
	return o
}

// when makes an operation need a grant of its own, which the remedy names.
func (o operation) when(granted func(*scope) bool, remedy string) operation {
	o.granted, o.remedy = granted, remedy
	return o
}

func (o operation) isGranted(s *scope) bool { return o.granted == nil || o.granted(s) }

func schemaOf[In any]() inputSchema {
	inferred, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err) // the type is one of this package's
	}
	fields := slices.Clone(inferred.PropertyOrder)
	if len(fields) == 0 {
		fields = slices.Sorted(maps.Keys(inferred.Properties))
	}
	for i, name := range fields {
		if !slices.Contains(inferred.Required, name) {
			fields[i] += "?"
		}
	}
	s := inputSchema{json: event.Marshal(inferred), fields: "{" + strings.Join(fields, ", ") + "}"}
	s.compiled = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(s.json) })
	return s
}
