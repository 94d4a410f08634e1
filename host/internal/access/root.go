package access

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// rootFile holds the first token, in the data folder. Whoever can read it can read
// the journal beside it anyway.
const rootFile = "token"

// RootToken returns the admin's token of a data folder, and whether it was made just now.
func RootToken(dataDir string) (token string, made bool, err error) {
	path := filepath.Join(dataDir, rootFile)
	stored, err := os.ReadFile(path)
	if token = strings.TrimSpace(string(stored)); token != "" {
		return token, false, nil
	}
	if err == nil || errors.Is(err, os.ErrNotExist) {
		token = newSecret()
		err = os.WriteFile(path, []byte(token+"\n"), 0o600)
	}
	if err != nil {
		return "", false, fmt.Errorf("cannot keep the token: %w; set FOUNDRY_TOKEN instead", err)
	}
	return token, true, nil
}
