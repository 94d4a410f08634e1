package server

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"foundry/host/internal/access"
	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/suggest"
)

// object is a JSON object whose numbers are not rounded.
type object map[string]json.RawMessage

// Schema implements [huma.SchemaProvider].
func (object) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

// encodeContext returns a context as it is stored: bounded, and without secrets.
func (s *Server) encodeContext(o object) (json.RawMessage, error) {
	if o == nil {
		return nil, nil
	}
	encoded := s.Scrub(event.Marshal(o))
	if len(encoded) > run.MaxContextBytes {
		return nil, run.Invalidf("the context is larger than %d KiB", run.MaxContextBytes>>10)
	}
	return encoded, nil
}

// InstancePage is a page of instances. The default ones come before the rest.
type InstancePage struct {
	Instances []store.Instance `json:"instances"`
	Next      string           `json:"next,omitempty"`
}

// NewInstance is the body that creates an instance.
type NewInstance struct {
	Agent   string   `json:"agent" maxLength:"128"`
	Name    string   `json:"name,omitempty" maxLength:"200"`
	Owner   string   `json:"owner,omitempty" maxLength:"256"`
	Context object   `json:"context,omitempty"`
	Plugins []string `json:"plugins,omitempty" maxItems:"100" uniqueItems:"true"`
}

// InstanceChange is the body that changes an instance. What it leaves out stays.
type InstanceChange struct {
	Name    string `json:"name,omitempty" maxLength:"200"`
	Context object `json:"context,omitempty" doc:"Replaces the whole context."`
}

type listInstancesInput struct {
	Paging
	Agent string `query:"agent" maxLength:"128"`
}

type installInput struct {
	ByID
	Plugin string `path:"plugin" maxLength:"128" doc:"A key under [plugins] in foundry.toml."`
}

func (s *Server) instanceRoutes() {
	handle(s, route{pattern: "GET /api/instances", id: "listInstances", summary: "List instances", role: access.Read, owners: true}, s.listInstances)
	handle(s, route{pattern: "POST /api/instances", id: "createInstance", summary: "Create an instance of an agent", role: access.Admin, status: http.StatusCreated}, s.createInstance)
	handle(s, route{pattern: "GET /api/instances/{id}", id: "getInstance", summary: "Get an instance", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *ByID) (store.Instance, error) {
			instance, err := s.instance(ctx, c, in.ID)
			return shownTo(c, instance), err
		})
	handle(s, route{pattern: "PATCH /api/instances/{id}", id: "changeInstance", summary: "Rename an instance, or replace its context", role: access.Admin}, s.changeInstance)
	handleEmpty(s, route{pattern: "DELETE /api/instances/{id}", id: "deleteInstance", summary: "Delete an instance that has no conversations, and its state", role: access.Admin}, s.deleteInstance)
	handle(s, route{pattern: "PUT /api/instances/{id}/plugins/{plugin}", id: "installPlugin", summary: "Install a configured plugin on an instance", role: access.Admin}, s.install)
	handle(s, route{pattern: "DELETE /api/instances/{id}/plugins/{plugin}", id: "removePlugin", summary: "Remove an installed plugin from an instance", role: access.Admin}, s.uninstall)
}

// instance finds an instance that the caller may use. An empty id means the default agent's.
func (s *Server) instance(ctx context.Context, c access.Caller, id string) (store.Instance, error) {
	if id == "" && len(c.Agents) == 1 {
		id = c.Agents[0]
	}
	instance, err := s.Instance(ctx, id)
	if c.Owner == "" {
		return instance, err
	}
	// The hints in the errors would name agents that are not this owner's.
	if err != nil || !mayUse(c, instance.Agent, instance.ID) || !c.Sees(cmp.Or(instance.Owner, c.Owner)) {
		return store.Instance{}, notFound("agent or instance")
	}
	return instance, nil
}

// shownTo hides from an owner what the team has set up.
func shownTo(c access.Caller, instance store.Instance) store.Instance {
	if c.Owner != "" {
		instance.Context, instance.Plugins = nil, []string{}
	}
	return instance
}

func (s *Server) listInstances(ctx context.Context, c access.Caller, in *listInstancesInput) (out InstancePage, err error) {
	var all []store.Instance
	for _, choice := range s.Definitions() {
		instance, err := s.Instance(ctx, choice.Name)
		if err != nil {
			return out, err
		}
		if cmp.Or(in.Agent, choice.Name) == choice.Name {
			all = append(all, instance)
		}
	}
	q := store.InstanceQuery{Agent: in.Agent, VisibleTo: c.Owner, Limit: in.Limit + 1}
	if i := slices.IndexFunc(all, func(i store.Instance) bool { return i.ID == in.Cursor }); i >= 0 || in.Cursor == "" {
		all = all[i+1:]
	} else {
		all, q.After = nil, in.Cursor
	}
	out.Instances = []store.Instance{}
	for more := true; more && len(out.Instances) <= in.Limit; all = nil {
		stored, err := s.Store.Instances(ctx, q)
		if err != nil {
			return out, err
		}
		if more = len(stored) == q.Limit; more {
			q.After = stored[len(stored)-1].ID
		}
		for _, instance := range append(all, stored...) {
			if mayUse(c, instance.Agent, instance.ID) {
				out.Instances = append(out.Instances, shownTo(c, instance))
			}
		}
	}
	out.Instances, out.Next = page(out.Instances, in.Paging, func(i store.Instance) string { return i.ID })
	return out, nil
}

func (s *Server) createInstance(ctx context.Context, _ access.Caller, in *struct{ Body NewInstance }) (instance store.Instance, err error) {
	choice, err := s.Definition(in.Body.Agent)
	if err != nil {
		return instance, err
	}
	instance = store.Instance{ID: ids.New("inst"), Agent: choice.Name, Name: cmp.Or(in.Body.Name, choice.Name), Owner: in.Body.Owner, Plugins: []string{}}
	if instance.Context, err = s.encodeContext(in.Body.Context); err != nil {
		return instance, err
	}
	for _, key := range in.Body.Plugins {
		if err := s.addPlugin(&instance, key); err != nil {
			return instance, err
		}
	}
	return s.Store.ChangeInstance(ctx, instance, func(*store.Instance) error { return nil })
}

func (s *Server) change(ctx context.Context, id string, f func(*store.Instance) error) (store.Instance, error) {
	instance, err := s.Instance(ctx, id)
	if err != nil {
		return instance, err
	}
	return s.Store.ChangeInstance(ctx, instance, f)
}

func (s *Server) changeInstance(ctx context.Context, _ access.Caller, in *bodyFor[InstanceChange]) (store.Instance, error) {
	encoded, err := s.encodeContext(in.Body.Context)
	if err != nil {
		return store.Instance{}, err
	}
	return s.change(ctx, in.ID, func(i *store.Instance) error {
		if i.Name = cmp.Or(in.Body.Name, i.Name); encoded != nil {
			i.Context = encoded
		}
		return nil
	})
}

func (s *Server) deleteInstance(ctx context.Context, _ access.Caller, in *ByID) error {
	instance, err := s.Instance(ctx, in.ID)
	if err != nil {
		return err
	}
	if instance.ID == instance.Agent {
		return fail(http.StatusConflict, "an agent's default instance cannot be deleted")
	}
	return s.Store.DeleteInstance(ctx, instance.ID)
}

// addPlugin installs a plugin if the agent still holds together with it.
func (s *Server) addPlugin(instance *store.Instance, key string) error {
	if s.Installable()[key] == nil {
		return fail(http.StatusNotFound, "the config lists no plugin %.80q; %s", key, suggest.Hint(key, slices.Collect(maps.Keys(s.Installable()))))
	}
	if !slices.Contains(instance.Plugins, key) {
		instance.Plugins = append(instance.Plugins, key)
	}
	_, err := s.AgentOf(*instance)
	return err
}

func (s *Server) install(ctx context.Context, _ access.Caller, in *installInput) (store.Instance, error) {
	return s.change(ctx, in.ID, func(i *store.Instance) error { return s.addPlugin(i, in.Plugin) })
}

func (s *Server) uninstall(ctx context.Context, _ access.Caller, in *installInput) (store.Instance, error) {
	return s.change(ctx, in.ID, func(i *store.Instance) error {
		at := slices.Index(i.Plugins, in.Plugin)
		if at < 0 {
			return fail(http.StatusNotFound, "the plugin %.80q is not installed on this instance; those of its definition are changed in the config", in.Plugin)
		}
		i.Plugins = slices.Delete(i.Plugins, at, at+1)
		return nil
	})
}
