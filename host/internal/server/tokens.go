package server

import (
	"context"
	"net/http"
	"time"

	"foundry/host/internal/access"
)

// TokenPage is a page of named tokens.
type TokenPage struct {
	Tokens []access.Info `json:"tokens"`
	Next   string        `json:"next,omitempty"`
}

// NewToken is the body that makes a named token.
type NewToken struct {
	Name       string        `json:"name" maxLength:"64"`
	Roles      []access.Role `json:"roles" minItems:"1" maxItems:"4" enum:"read,run,approve,admin"`
	TTLSeconds int           `json:"ttlSeconds,omitempty" minimum:"1" maximum:"315360000" doc:"Without it the token does not expire."`
}

// NewOwnerToken is the body that makes a token for one end user.
type NewOwnerToken struct {
	Owner      string   `json:"owner" minLength:"1" maxLength:"256"`
	TTLSeconds int      `json:"ttlSeconds,omitempty" minimum:"1" maximum:"86400" default:"900"`
	Agents     []string `json:"agents,omitempty" maxItems:"100" doc:"The agents or instances that the owner may run. Without it, all."`
	Context    object   `json:"context,omitempty" doc:"The context of every run that the owner starts."`
}

// Ticket opens one connection to the event stream.
type Ticket struct {
	Ticket    string    `json:"ticket"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func (s *Server) tokenRoutes() {
	handle(s, route{pattern: "GET /api/tokens", id: "listTokens", summary: "List the named tokens", role: access.Admin},
		func(ctx context.Context, _ access.Caller, in *Paging) (out TokenPage, err error) {
			all, err := s.tokens.List(ctx, in.Cursor, in.Limit+1)
			out.Tokens, out.Next = page(all, *in, func(t access.Info) string { return t.Name })
			return out, err
		})
	handle(s, route{pattern: "POST /api/tokens", id: "createToken", summary: "Make a named token, which is shown once", role: access.Admin, status: http.StatusCreated},
		func(ctx context.Context, _ access.Caller, in *struct{ Body NewToken }) (access.Minted, error) {
			return s.tokens.Named(ctx, in.Body.Name, in.Body.Roles, time.Duration(in.Body.TTLSeconds)*time.Second)
		})
	handleEmpty(s, route{pattern: "DELETE /api/tokens/{id}", id: "revokeToken", summary: "Revoke a token, by id or name, and those that it minted", role: access.Admin},
		func(ctx context.Context, c access.Caller, in *ByID) error {
			return found("token", c, "", s.Store.DeleteToken(ctx, in.ID))
		})
	handle(s, route{pattern: "POST /api/owner-tokens", id: "createOwnerToken", summary: "Mint a short-lived token for one end user", role: access.Run, status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *struct{ Body NewOwnerToken }) (_ access.Minted, err error) {
			for _, id := range in.Body.Agents {
				if _, err := s.Instance(ctx, id); err != nil {
					return access.Minted{}, err
				}
			}
			owner := access.Caller{Owner: in.Body.Owner, Agents: in.Body.Agents}
			if owner.Context, err = s.encodeContext(in.Body.Context); err != nil {
				return access.Minted{}, err
			}
			return s.tokens.ForOwner(ctx, c, owner, time.Duration(in.Body.TTLSeconds)*time.Second)
		})
	handle(s, route{pattern: "POST /api/tickets", id: "createTicket", summary: "Get a ticket with which a browser opens the event stream", role: access.Read, owners: true, status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, _ *none) (Ticket, error) {
			minted, err := s.tokens.Ticket(ctx, c)
			return Ticket{Ticket: minted.Token, ExpiresAt: minted.ExpiresAt}, err
		})
}
