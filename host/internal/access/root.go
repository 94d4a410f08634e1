package access

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// rootFile holds the first token, in the data folder. Whoever can read it can read
// the journal beside it anyway.
const rootFile = "token"

// RootToken returns the admin's token of a data folder, and whether it was made just now.
func RootToken(dataDir string) (token string, made bool, err error) {
	if token, err = readRoot(dataDir); token != "" {
		return token, false, nil
	}
	if err == nil || errors.Is(err, os.ErrNotExist) {
		token = newSecret()
		err = os.WriteFile(filepath.Join(dataDir, rootFile), []byte(token+"\n"), 0o600)
	}
	if err != nil {
		return "", false, fmt.Errorf("cannot keep the token: %w; set FOUNDRY_TOKEN instead", err)
	}
	return token, true, nil
}

// kindRoot is the kind of the one stored token whose id is [RootName]. It is no credential
// by itself: a node that has FOUNDRY_TOKEN does not take it.
const kindRoot = "root"

// SharedRoot is [RootToken] for the nodes of a cluster. The first to start stores the hash
// of its folder's token, and every node takes that one. Token is empty on a node whose
// folder does not have it.
func (t Tokens) SharedRoot(ctx context.Context, dataDir string) (hash, token string, made bool, err error) {
	shared, err := t.Store.Token(ctx, RootName)
	if errors.Is(err, run.ErrNotFound) {
		if token, made, err = RootToken(dataDir); err != nil {
			return "", "", false, err
		}
		err = t.Store.AddToken(ctx, store.Token{
			ID: RootName, Hash: run.Hash([]byte(token)), Kind: kindRoot, Name: RootName, Caller: json.RawMessage("{}"), CreatedAt: time.Now().UTC(),
		})
		if _, beaten := errors.AsType[*run.ConflictError](err); err == nil || beaten {
			shared, err = t.Store.Token(ctx, RootName)
		}
	}
	if err != nil {
		return "", "", false, err
	}
	if token, _ = readRoot(dataDir); run.Hash([]byte(token)) != shared.Hash {
		return shared.Hash, "", false, nil
	}
	return shared.Hash, token, made, nil
}

func readRoot(dataDir string) (string, error) {
	stored, err := os.ReadFile(filepath.Join(dataDir, rootFile))
	return strings.TrimSpace(string(stored)), err
}
