package access_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"foundry/host/internal/access"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

func newTokens(t *testing.T) access.Tokens {
	t.Helper()
	journal, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = journal.Close() })
	return access.Tokens{Store: journal}
}

func TestAnOwnerCanAtMostReadAndRun(t *testing.T) {
	owner := access.Caller{Owner: "first", Roles: []access.Role{access.Admin, access.Approve}}
	for role, want := range map[access.Role]bool{access.Read: true, access.Run: true, access.Approve: false, access.Admin: false} {
		if owner.Can(role) != want {
			t.Errorf("%s: want %v", role, want)
		}
	}
	if (access.Caller{Roles: []access.Role{"visitor"}}).Can(access.Read) {
		t.Error("an unknown role can read")
	}
}

func TestATicketIsShortLivedAndOneOfManyRedeemsIt(t *testing.T) {
	tokens := newTokens(t)
	ticket, err := tokens.Ticket(t.Context(), access.Caller{Owner: "first"})
	if life := ticket.ExpiresAt.Sub(ticket.CreatedAt); err != nil || life != 30*time.Second {
		t.Fatalf("the ticket lasts %s: %v", life, err)
	}
	var redeemed atomic.Int32
	var wg sync.WaitGroup
	for range 10 {
		wg.Go(func() {
			switch caller, err := tokens.Redeem(t.Context(), ticket.Token); {
			case err == nil && caller.Owner == "first":
				redeemed.Add(1)
			case !errors.Is(err, access.ErrUnknownToken):
				t.Errorf("got %+v, %v", caller, err)
			}
		})
	}
	if wg.Wait(); redeemed.Load() != 1 {
		t.Errorf("it was redeemed %d times", redeemed.Load())
	}
}

func TestAMintedTokenEndsNoLaterThanItsMinter(t *testing.T) {
	tokens, ctx := newTokens(t), t.Context()
	backend, err := tokens.Named(ctx, "backend", []access.Role{access.Run}, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	minter, owner := access.Caller{TokenID: backend.ID}, access.Caller{Owner: "first"}
	if minted, err := tokens.ForOwner(ctx, minter, owner, 2*time.Hour); err != nil || minted.ExpiresAt.After(backend.ExpiresAt) {
		t.Errorf("it ends at %s, and its minter at %s: %v", minted.ExpiresAt, backend.ExpiresAt, err)
	}
	if _, err := tokens.Check(ctx, backend.ID); !errors.Is(err, access.ErrUnknownToken) {
		t.Errorf("an id passes for its token: %v", err)
	}
	if err := tokens.Store.DeleteToken(ctx, "backend"); err != nil {
		t.Fatal(err)
	}
	if _, err := tokens.ForOwner(ctx, minter, owner, time.Hour); !errors.Is(err, access.ErrUnknownToken) {
		t.Errorf("a revoked token mints: %v", err)
	}
}

func TestTheRootTokenIsMadeOnceAndKeptPrivate(t *testing.T) {
	dir := t.TempDir()
	first, made, err := access.RootToken(dir)
	if err != nil || !made || len(first) < 26 {
		t.Fatalf("got %q, %v, %v", first, made, err)
	}
	if again, made, err := access.RootToken(dir); err != nil || made || again != first {
		t.Errorf("then got %q, %v, %v", again, made, err)
	}
	if info, err := os.Stat(filepath.Join(dir, "token")); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v: %v", info, err)
	}
}

func TestTheFirstNodesRootTokenIsSharedByItsHashAlone(t *testing.T) {
	tokens, first, second := newTokens(t), t.TempDir(), t.TempDir()
	hash, token, made, err := tokens.SharedRoot(t.Context(), first)
	if err != nil || !made || hash != run.Hash([]byte(token)) {
		t.Fatalf("the first got %q, %q, %t, %v", hash, token, made, err)
	}
	if _, err := tokens.Check(t.Context(), token); !errors.Is(err, access.ErrUnknownToken) {
		t.Errorf("as a stored token it gave %v", err)
	}
	if err := tokens.Store.DeleteToken(t.Context(), access.RootName); !errors.Is(err, run.ErrNotFound) {
		t.Errorf("revoking it gave %v", err)
	}
	for dir, want := range map[string]string{first: token, second: ""} {
		if again, got, made, err := tokens.SharedRoot(t.Context(), dir); err != nil || made || again != hash || got != want {
			t.Errorf("a later start got %q, %q, %t, %v; want the token %q", again, got, made, err, want)
		}
	}
}
