package server

import (
	"context"
	"net/http"
	"reflect"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"foundry/host/internal/access"
	"foundry/host/internal/app"
	"foundry/host/internal/event"
	"foundry/host/internal/store"
	"foundry/sdk/api"
)

// Inspection is what the server is made of, with no secret's value.
type Inspection struct {
	Version     string           `json:"version"`
	ABI         int              `json:"abi"`
	Agents      []Agent          `json:"agents"`
	Plugins     []Plugin         `json:"plugins"`
	Models      []app.ModelInfo  `json:"models"`
	Credentials []app.Credential `json:"credentials"`
	Store       store.Health     `json:"store"`
}

func (s *Server) metaRoutes() {
	s.healthRoutes()
	handle(s, route{pattern: "GET /api/inspect", id: "inspect", summary: "Report the effective tools, grants and credentials, and the store's health", role: access.Read}, s.inspect)

	document := sync.OnceValue(s.openAPI)
	s.handleRaw(route{pattern: "GET /api/openapi.json", id: "openapi", summary: "Get this document", role: access.Read, owners: true},
		rawDoc{response: reflect.TypeFor[map[string]any]()},
		func(w http.ResponseWriter, _ *http.Request, _ access.Caller) error {
			writeJSON(w, http.StatusOK, document())
			return nil
		})
}

func (s *Server) inspect(ctx context.Context, c access.Caller, _ *none) (report Inspection, err error) {
	report = Inspection{Version: s.opts.Version, ABI: api.ABI, Plugins: s.describePlugins(), Models: s.Models(), Credentials: s.Credentials()}
	if report.Agents, err = s.describeAgents(c); err != nil {
		return report, err
	}
	report.Store, err = s.Store.Health(ctx)
	return report, err
}

// openAPI returns the document, with the one shape of errors in place of the library's.
func (s *Server) openAPI() any {
	doc := s.api.OpenAPI()
	failure := &huma.Response{Description: "An error", Content: s.jsonContent(reflect.TypeFor[Failure]())}
	for _, item := range doc.Paths {
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op != nil {
				op.Responses["default"] = failure
			}
		}
	}
	schemas := doc.Components.Schemas.Map()
	delete(schemas, "ErrorModel")
	delete(schemas, "ErrorDetail")
	return event.Marshal(doc)
}
