package server

import (
	"context"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"foundry/host/internal/access"
	"foundry/host/internal/store"
)

// Limits on a request's body.
const (
	maxSmallBody = 256 << 10
	// maxLargeBody is for the routes that take a message with attachments.
	maxLargeBody = 32 << 20
)

// route is an operation, and who may use it.
type route struct {
	// pattern is the method and the path, as the mux takes them.
	pattern, id, summary string
	role                 access.Role
	// owners lets in callers who are confined to an owner. The handler confines them.
	owners bool
	public bool
	// ticket accepts a ticket in the query in place of a token.
	ticket bool
	large  bool
	// ownBody leaves the body, which need not be JSON, for the handler to read and bound.
	ownBody bool
	// elsewhere, if set, may name another node as the one that can answer.
	elsewhere func(*http.Request) (to store.Node, ok bool, err error)
	status    int
}

func (rt route) maxBody() int64 {
	if rt.large {
		return maxLargeBody
	}
	return maxSmallBody
}

func (rt route) permit(c access.Caller) error {
	switch {
	case c.Owner != "" && !rt.owners:
		return fail(http.StatusForbidden, "an owner's token cannot use this route")
	case !c.Can(rt.role):
		return fail(http.StatusForbidden, "this needs the role %q, which the token does not have", rt.role)
	}
	return nil
}

func (rt route) operation() huma.Operation {
	method, path, _ := strings.Cut(rt.pattern, " ")
	op := huma.Operation{
		OperationID: rt.id, Method: method, Path: path, Summary: rt.summary, DefaultStatus: rt.status,
		// checkBody has bounded it, in size and in time.
		MaxBodyBytes: -1, BodyReadTimeout: -1,
	}
	if !rt.public {
		op.Security = []map[string][]string{{"bearer": {}}}
		op.Extensions = map[string]any{"x-role": rt.role, "x-owners": rt.owners}
	}
	return op
}

func newAPI(mux *http.ServeMux, version, basePath string) huma.API {
	config := huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI: "3.1.0",
			Info: &huma.Info{
				Title: "Foundry", Version: version,
				Description: "x-role is the role that an operation needs, and x-owners says whether an owner's token may use it.",
			},
			Components: &huma.Components{
				Schemas:         huma.NewMapRegistry("#/components/schemas/", schemaName),
				SecuritySchemes: map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}},
			},
		},
		Formats: huma.DefaultFormats, DefaultFormat: "application/json",
		Transformers: []huma.Transformer{reshapeError},
	}
	if basePath != "" {
		config.Servers = []*huma.Server{{URL: basePath}}
	}
	return humago.New(mux, config)
}

// schemaName keeps apart the types of the plugin ABI that share a name with the API's own.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.PkgPath() == "foundry/sdk/api" && name != "Event" && name != "Content" {
		return "Plugin" + name
	}
	return name
}

type callerKey struct{}

func callerOf(ctx context.Context) access.Caller {
	caller, _ := ctx.Value(callerKey{}).(access.Caller)
	return caller
}

// none is an input or an output with nothing in it.
type none struct{}

type response[T any] struct{ Body T }

// handle registers an operation that returns JSON.
func handle[In, Out any](s *Server, rt route, f func(context.Context, access.Caller, *In) (Out, error)) {
	s.routes[rt.pattern] = rt
	huma.Register(s.api, rt.operation(), func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := f(ctx, callerOf(ctx), in)
		if err != nil {
			return nil, s.classify(ctx, err)
		}
		return &response[Out]{out}, nil
	})
}

// handleEmpty registers an operation that returns 204.
func handleEmpty[In any](s *Server, rt route, f func(context.Context, access.Caller, *In) error) {
	s.routes[rt.pattern] = rt
	huma.Register(s.api, rt.operation(), func(ctx context.Context, in *In) (*none, error) {
		if err := f(ctx, callerOf(ctx), in); err != nil {
			return nil, s.classify(ctx, err)
		}
		return nil, nil
	})
}

// rawDoc describes an operation that reads and writes for itself.
type rawDoc struct {
	description       string
	parameters        []*huma.Param
	request, response reflect.Type
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

// handleRaw registers an operation that streams. It returns an error only before it has written.
func (s *Server) handleRaw(rt route, doc rawDoc, f func(http.ResponseWriter, *http.Request, access.Caller) error) {
	s.routes[rt.pattern] = rt
	s.mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := f(w, r, callerOf(r.Context())); err != nil {
			s.writeError(w, r, err)
		}
	})
	op := rt.operation()
	op.Description, op.Parameters = doc.description, doc.parameters
	for _, match := range pathParameter.FindAllStringSubmatch(op.Path, -1) {
		op.Parameters = append(op.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: &huma.Schema{Type: "string"}})
	}
	if doc.request != nil {
		op.RequestBody = &huma.RequestBody{Required: true, Content: s.jsonContent(doc.request)}
	}
	op.Responses = map[string]*huma.Response{strconv.Itoa(http.StatusOK): {Description: "OK", Content: s.jsonContent(doc.response)}}
	s.api.OpenAPI().AddOperation(&op)
}

func (s *Server) jsonContent(t reflect.Type) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{"application/json": {Schema: s.api.OpenAPI().Components.Schemas.Schema(t, true, "")}}
}

// Paging is the input of every list.
type Paging struct {
	Cursor string `query:"cursor" maxLength:"256" doc:"The next of the previous page."`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// page cuts a listing that was read with one item to spare, and returns the cursor
// of what follows, or "" if nothing does.
func page[T any](items []T, p Paging, cursor func(T) string) ([]T, string) {
	if len(items) <= p.Limit {
		return items, ""
	}
	return items[:p.Limit], cursor(items[p.Limit-1])
}

// ByID is the input of a route that names one thing.
type ByID struct {
	ID string `path:"id" maxLength:"512"`
}

// bodyFor is the input of a route that names one thing, and takes a body.
type bodyFor[T any] struct {
	ByID
	Body T
}
