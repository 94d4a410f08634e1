// Package schema derives a JSON Schema from a Go type, and decodes what a model
// writes for that schema. It follows the rules of encoding/json.
//
// It imports only the standard library and sdk/internal/codec.
package schema

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"foundry/sdk/internal/codec"
)

// node is a schema. The zero node accepts anything.
type node struct {
	Type            string            `json:"type,omitempty"`
	Description     string            `json:"description,omitempty"`
	Format          string            `json:"format,omitempty"`
	ContentEncoding string            `json:"contentEncoding,omitempty"`
	Enum            []json.RawMessage `json:"enum,omitempty"`
	Minimum         *int              `json:"minimum,omitempty"`
	Items           *node             `json:"items,omitempty"`
	MinItems        *int              `json:"minItems,omitempty"`
	MaxItems        *int              `json:"maxItems,omitempty"`
	// Properties is raw, since a map would lose the order of declaration.
	Properties json.RawMessage `json:"properties,omitempty"`
	Required   []string        `json:"required,omitempty"`
	// Additional is false or a *node.
	Additional any `json:"additionalProperties,omitempty"`
}

// For returns the schema of a tool's input, which must be a JSON object.
func For(t reflect.Type) (json.RawMessage, error) {
	n, err := describe(t, "", nil)
	if err != nil {
		return nil, err
	}
	if n.Type != "object" && n.Type != "" {
		return nil, fmt.Errorf("its input is of type %s; use a struct, since a model's arguments are an object", t)
	}
	n.Type = "object"
	return codec.Marshal(n)
}

// ForValue is [For] for a value of any type.
func ForValue(t reflect.Type) (json.RawMessage, error) {
	n, err := describe(t, "", nil)
	if err != nil {
		return nil, err
	}
	return codec.Marshal(n)
}

// describe returns the schema of t, found at path inside the types in outer.
func describe(t reflect.Type, path string, outer []reflect.Type) (*node, error) {
	if slices.Contains(outer, t) {
		return nil, fieldError(path, fmt.Errorf("type %s contains itself; flatten it, or use NewRawTool with a schema of your own", t))
	}
	outer = append(outer, t)
	if n := describeCustom(t); n != nil {
		return n, nil
	}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return describe(t.Elem(), path, outer)
	case kind == reflect.Bool:
		return &node{Type: "boolean"}, nil
	case kind == reflect.String:
		return &node{Type: "string"}, nil
	case isSigned(kind):
		return &node{Type: "integer"}, nil
	case isUnsigned(kind):
		return &node{Type: "integer", Minimum: new(0)}, nil
	case kind == reflect.Float32, kind == reflect.Float64:
		return &node{Type: "number"}, nil
	case kind == reflect.Interface && t.NumMethod() == 0:
		return &node{}, nil
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && describeCustom(t.Elem()) == nil:
		return &node{Type: "string", ContentEncoding: "base64"}, nil
	case kind == reflect.Slice:
		items, err := describe(t.Elem(), path, outer)
		return &node{Type: "array", Items: items}, err
	case kind == reflect.Array:
		items, err := describe(t.Elem(), path, outer)
		return &node{Type: "array", Items: items, MinItems: new(t.Len()), MaxItems: new(t.Len())}, err
	case kind == reflect.Map && isKey(t.Key()):
		values, err := describe(t.Elem(), path, outer)
		return &node{Type: "object", Additional: values}, err
	case kind == reflect.Struct:
		return describeStruct(t, path, outer)
	}
	return nil, fieldError(path, fmt.Errorf("type %s cannot be read from JSON", t))
}

// describeCustom returns the schema of a type that decodes itself, or nil.
func describeCustom(t reflect.Type) *node {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return &node{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[json.Number]():
		return &node{Type: "number"}
	case implements[json.Unmarshaler](t):
		return &node{}
	case implements[encoding.TextUnmarshaler](t):
		return &node{Type: "string"}
	}
	return nil
}

func describeStruct(t reflect.Type, path string, outer []reflect.Type) (*node, error) {
	fields, err := fieldsOf(t)
	if err != nil {
		return nil, fieldError(path, err)
	}
	object := &node{Type: "object", Additional: false}
	properties := make([]string, len(fields))
	for i, f := range fields {
		n, err := describeField(f, strings.TrimPrefix(path+"."+f.Name, "."), outer)
		if err != nil {
			return nil, err
		}
		property, err := codec.Marshal(n)
		if err != nil {
			return nil, err
		}
		properties[i] = string(quote(f.key)) + ":" + string(property)
		if !f.optional {
			object.Required = append(object.Required, f.key)
		}
	}
	object.Properties = json.RawMessage("{" + strings.Join(properties, ",") + "}")
	return object, nil
}

func describeField(f field, path string, outer []reflect.Type) (*node, error) {
	n, err := describe(f.Type, path, outer)
	if err != nil {
		return nil, err
	}
	if f.quoted {
		n = &node{Type: "string"}
	}
	n.Description = f.Tag.Get("jsonschema")
	if values, ok := f.Tag.Lookup("enum"); ok {
		if err := n.setEnum(values); err != nil {
			return nil, fieldError(path, err)
		}
	}
	return n, nil
}

// setEnum limits n, or its items, to the values of an enum tag.
func (n *node) setEnum(tag string) error {
	if n.Items != nil {
		return n.Items.setEnum(tag)
	}
	for value := range strings.SplitSeq(tag, ",") {
		value = strings.TrimSpace(value)
		literal := json.RawMessage(value)
		var valid bool
		switch n.Type {
		case "string", "":
			literal, valid = quote(value), true
		case "boolean":
			valid = value == "true" || value == "false"
		case "number":
			valid = json.Valid(literal) && strings.Trim(value, "0123456789+-.eE") == ""
		case "integer":
			valid = json.Valid(literal) && strings.Trim(value, "0123456789-") == ""
		default:
			return errors.New("an enum tag needs a string, a number, a bool or a slice of them")
		}
		if !valid {
			return fmt.Errorf("the enum value %q is not of type %s", value, n.Type)
		}
		n.Enum = append(n.Enum, literal)
	}
	return nil
}

func fieldError(path string, err error) error {
	if path == "" {
		return err
	}
	return fmt.Errorf("field %s: %w", path, err)
}

func quote(s string) json.RawMessage {
	quoted, _ := codec.Marshal(s) // a string always encodes
	return quoted
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func isSigned(k reflect.Kind) bool   { return reflect.Int <= k && k <= reflect.Int64 }
func isUnsigned(k reflect.Kind) bool { return reflect.Uint <= k && k <= reflect.Uintptr }

func isKey(t reflect.Type) bool {
	k := t.Kind()
	return k == reflect.String || isSigned(k) || isUnsigned(k) || implements[encoding.TextUnmarshaler](t)
}
