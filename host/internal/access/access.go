// Package access says who a request is from and what they may do, and makes and
// checks the tokens that say so.
package access

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// Role is something that a caller may do. Every role includes Read, and Admin includes all.
type Role string

// The roles.
const (
	Read    Role = "read"
	Run     Role = "run"
	Approve Role = "approve"
	Admin   Role = "admin"
)

var roles = []Role{Read, Run, Approve, Admin}

// Caller is who a request is from. Its JSON is a stored format.
type Caller struct {
	// Name is recorded with the caller's decisions.
	Name  string `json:"name"`
	Roles []Role `json:"roles"`
	// Owner confines the caller to one end user's data. Such a caller can at most read and run.
	Owner string `json:"owner,omitempty"`
	// Agents, unless empty, are the only agents or instances that an owner can start runs of.
	Agents []string `json:"agents,omitempty"`
	// Context is the context of the runs that an owner starts.
	Context json.RawMessage `json:"context,omitempty"`
	// TokenID is that of the stored token that the caller bears, if any.
	TokenID string `json:"tokenId,omitempty"`
}

// Can reports whether the caller has a role.
func (c Caller) Can(role Role) bool {
	switch {
	case c.Owner != "" && role != Read && role != Run:
		return false
	case role == Read:
		return slices.ContainsFunc(c.Roles, func(r Role) bool { return slices.Contains(roles, r) })
	default:
		return slices.Contains(c.Roles, role) || slices.Contains(c.Roles, Admin)
	}
}

// Sees reports whether what belongs to this owner exists for the caller.
func (c Caller) Sees(owner string) bool { return c.Owner == "" || c.Owner == owner }

// ErrUnknownToken is the error for a token that was never made, has expired, or is revoked.
var ErrUnknownToken = errors.New("the token is unknown, expired or revoked")

const (
	kindOwner  = "owner"
	kindTicket = "ticket"
	ticketTime = 30 * time.Second
	// maxOwnerTime bounds an owner's token, which cannot be listed.
	maxOwnerTime = 24 * time.Hour
)

// The names of the callers who bear no stored token.
const (
	RootName      = "root"
	AnonymousName = "anonymous"
)

// Tokens makes and checks the tokens of one store.
type Tokens struct{ Store *store.Store }

// Minted is a new token. Its secret is shown this once.
type Minted struct {
	Info
	Token string `json:"token"`
}

// Info describes a token.
type Info struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Roles     []Role    `json:"roles"`
	Owner     string    `json:"owner,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Prefix begins every token that Foundry makes.
const Prefix = "fdy_"

// newSecret returns 130 random bits as a token.
func newSecret() string { return Prefix + rand.Text() }

var tokenName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}$`)

// Named makes a token for a person or a service. With a ttl of zero it does not expire.
func (t Tokens) Named(ctx context.Context, name string, granted []Role, ttl time.Duration) (Minted, error) {
	if !tokenName.MatchString(name) {
		return Minted{}, run.Invalidf("a token's name is 1 to 64 letters, digits and _.@- and begins with a letter or a digit")
	}
	if name == RootName || name == AnonymousName {
		return Minted{}, run.Invalidf("decisions are recorded by name, and %q is the server's own; choose another", name)
	}
	if ttl < 0 {
		return Minted{}, run.Invalidf("a token's lifetime cannot be negative")
	}
	if len(granted) == 0 || slices.ContainsFunc(granted, func(r Role) bool { return !slices.Contains(roles, r) }) {
		return Minted{}, run.Invalidf("a token needs one or more of the roles read, run, approve and admin")
	}
	return t.mint(ctx, store.TokenNamed, "", Caller{Name: name, Roles: granted}, ttl)
}

// ForOwner makes a token for one end user, which ends with the minter's own.
func (t Tokens) ForOwner(ctx context.Context, minter, owner Caller, ttl time.Duration) (Minted, error) {
	if owner.Owner == "" || ttl <= 0 || ttl > maxOwnerTime {
		return Minted{}, run.Invalidf("an owner's token needs an owner, and a lifetime of at most %.0f hours", maxOwnerTime.Hours())
	}
	owner.Name, owner.Roles = "owner:"+owner.Owner, []Role{Run}
	return t.mint(ctx, kindOwner, minter.TokenID, owner, ttl)
}

// Ticket makes a credential for one connection to the event stream. It goes in a
// URL, where it may be logged, so it works once and only for a moment.
func (t Tokens) Ticket(ctx context.Context, caller Caller) (Minted, error) {
	return t.mint(ctx, kindTicket, caller.TokenID, caller, ticketTime)
}

func (t Tokens) mint(ctx context.Context, kind, parent string, caller Caller, ttl time.Duration) (Minted, error) {
	secret := newSecret()
	token := store.Token{ID: ids.New("tok"), Hash: run.Hash([]byte(secret)), Kind: kind, Name: caller.Name, Parent: parent, CreatedAt: time.Now().UTC()}
	if ttl > 0 {
		token.ExpiresAt = token.CreatedAt.Add(ttl)
	}
	if parent != "" {
		minter, _, err := t.find(ctx, parent)
		if err != nil {
			return Minted{}, err
		}
		if !minter.ExpiresAt.IsZero() && minter.ExpiresAt.Before(token.ExpiresAt) {
			token.ExpiresAt = minter.ExpiresAt
		}
	}
	if kind != kindTicket {
		caller.TokenID = token.ID
	}
	token.Caller = event.Marshal(caller)
	return Minted{Info: describe(token, caller), Token: secret}, t.Store.AddToken(ctx, token)
}

func describe(token store.Token, caller Caller) Info {
	return Info{ID: token.ID, Name: token.Name, Roles: caller.Roles, Owner: caller.Owner, CreatedAt: token.CreatedAt, ExpiresAt: token.ExpiresAt}
}

// Check returns the bearer of a token.
func (t Tokens) Check(ctx context.Context, secret string) (Caller, error) {
	token, caller, err := t.find(ctx, run.Hash([]byte(secret)))
	if err == nil && (token.Kind == kindTicket || token.Kind == kindRoot) {
		return Caller{}, ErrUnknownToken
	}
	return caller, err
}

// Redeem returns the bearer of a ticket, and uses it up.
func (t Tokens) Redeem(ctx context.Context, secret string) (Caller, error) {
	token, caller, err := t.find(ctx, run.Hash([]byte(secret)))
	if err != nil {
		return Caller{}, err
	}
	if token.Kind != kindTicket {
		return Caller{}, ErrUnknownToken
	}
	if err = t.Store.DeleteToken(ctx, token.ID); errors.Is(err, run.ErrNotFound) {
		err = ErrUnknownToken
	}
	return caller, err
}

// StillValid returns ErrUnknownToken once the caller's stored token has ended.
func (t Tokens) StillValid(ctx context.Context, caller Caller) error {
	if caller.TokenID == "" {
		return nil
	}
	_, _, err := t.find(ctx, caller.TokenID)
	return err
}

func (t Tokens) find(ctx context.Context, hashOrID string) (token store.Token, caller Caller, err error) {
	if token, err = t.Store.Token(ctx, hashOrID); errors.Is(err, run.ErrNotFound) {
		return token, caller, ErrUnknownToken
	}
	if err == nil {
		err = json.Unmarshal(token.Caller, &caller)
	}
	return token, caller, err
}

// List describes the named tokens, from the one after a name.
func (t Tokens) List(ctx context.Context, after string, limit int) ([]Info, error) {
	tokens, err := t.Store.NamedTokens(ctx, after, limit)
	infos := make([]Info, len(tokens))
	for i, token := range tokens {
		var caller Caller
		if err := json.Unmarshal(token.Caller, &caller); err != nil {
			return nil, fmt.Errorf("token %s: %w", token.ID, err)
		}
		infos[i] = describe(token, caller)
	}
	return infos, err
}
