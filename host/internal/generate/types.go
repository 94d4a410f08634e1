package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// source turns a package's types into schemas. It reads their syntax, since reflection
// has neither their comments nor their constants.
type source struct {
	// tag is the key of the struct tags: json for the ABI, toml for the config.
	tag       string
	types     map[string]*ast.TypeSpec
	constants map[string][]any
	defs      map[string]*jsonschema.Schema
	err       error
}

func parsePackage(dir, tag string) (*source, error) {
	p := &source{tag: tag, types: map[string]*ast.TypeSpec{}, constants: map[string][]any{}, defs: map[string]*jsonschema.Schema{}}
	files, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	if len(files) == 0 {
		return nil, fmt.Errorf("there is no package %s; run this from the root of the repository", dir)
	}
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				p.declare(decl)
			}
		}
	}
	return p, nil
}

func (p *source) declare(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			if spec.Doc = cmp.Or(spec.Doc, decl.Doc); spec.Name.IsExported() {
				p.types[spec.Name.Name] = spec
			}
		case *ast.ValueSpec:
			if decl.Tok != token.CONST || spec.Type == nil {
				continue
			}
			if value, err := strconv.Unquote(types.ExprString(spec.Values[0])); err == nil {
				name := types.ExprString(spec.Type)
				p.constants[name] = append(p.constants[name], value)
			}
		}
	}
}

// define adds a named type, and all that it holds, to the definitions.
func (p *source) define(name string) {
	if p.defs[name] != nil {
		return
	}
	def := &jsonschema.Schema{}
	p.defs[name] = def // first, for a type that holds itself
	*def = *p.schemaOf(p.types[name].Type)
	def.Description, def.Enum = prose(p.types[name].Doc), p.constants[name]
}

func (p *source) schemaOf(t ast.Expr) *jsonschema.Schema {
	switch name := types.ExprString(t); name {
	case "string":
		return &jsonschema.Schema{Type: "string"}
	case "bool":
		return &jsonschema.Schema{Type: "boolean"}
	case "float64":
		return &jsonschema.Schema{Type: "number"}
	case "int", "int64":
		if p.tag == "toml" {
			return &jsonschema.Schema{Type: "integer", Minimum: new(1.0), Maximum: new(float64(math.MaxInt32))}
		}
		return &jsonschema.Schema{Type: "integer"}
	case "[]byte":
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	case "any", "json.RawMessage":
		return &jsonschema.Schema{}
	case "time.Time":
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case "time.Duration":
		return &jsonschema.Schema{Type: "string", Pattern: `^(([0-9.]+(ns|us|µs|ms|s|m|h))+|[0-9.]+d)$`}
	default:
		if p.types[name] != nil {
			p.define(name)
			return &jsonschema.Schema{Ref: "#/$defs/" + name}
		}
	}
	switch t := t.(type) {
	case *ast.StarExpr:
		return p.schemaOf(t.X)
	case *ast.ArrayType:
		return &jsonschema.Schema{Type: "array", Items: p.schemaOf(t.Elt)}
	case *ast.MapType:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: p.schemaOf(t.Value)}
	case *ast.StructType:
		object := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
		if p.tag == "toml" { // the config refuses a key that it does not know, and the ABI ignores it
			object.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
		}
		p.addFields(object, t)
		return object
	}
	p.err = fmt.Errorf("the type %s has no schema; add it to schemaOf", types.ExprString(t))
	return &jsonschema.Schema{}
}

func (p *source) addFields(object *jsonschema.Schema, t *ast.StructType) {
	for _, field := range t.Fields.List {
		var tag string
		if field.Tag != nil {
			tag = reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get(p.tag)
		}
		key, options, _ := strings.Cut(tag, ",")
		if embedded := p.types[types.ExprString(field.Type)]; len(field.Names) == 0 && key == "" && embedded != nil {
			p.addFields(object, embedded.Type.(*ast.StructType))
		}
		if key == "" || key == "-" {
			continue
		}
		property := p.schemaOf(field.Type)
		property.Description = prose(cmp.Or(field.Doc, field.Comment))
		object.Properties[key], object.PropertyOrder = property, append(object.PropertyOrder, key)
		if p.tag == "json" && !strings.Contains(options, "omit") {
			if object.Required = append(object.Required, key); property.Type == "array" || property.Type == "object" {
				property.Type, property.Types = "", []string{property.Type, "null"} // as Go writes an empty one
			}
		}
	}
}

var docLink = regexp.MustCompile(`\[([A-Z][a-z][\w.]*)\]`)

func prose(comment *ast.CommentGroup) string {
	return docLink.ReplaceAllString(strings.Join(strings.Fields(comment.Text()), " "), "$1")
}
