package browser

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// ErrProfileInUse is wrapped by the error for a profile that another session has open.
var ErrProfileInUse = errors.New("in use by another browser")

var errLocked = errors.New("locked")

const (
	scratchPrefix = "foundry-browser-"
	lockName      = "foundry.lock"
)

// lockFile takes a lock that the system releases when this process ends.
func lockFile(path string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil, err
	}
	if err := tryLock(file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// scratch is a session's temporary folder.
type scratch struct {
	dir   string
	lock  *os.File
	swept chan struct{}
}

func newScratch() (*scratch, error) {
	dir, err := os.MkdirTemp("", scratchPrefix)
	if err != nil {
		return nil, err
	}
	s := &scratch{dir: dir, swept: make(chan struct{})}
	if s.lock, err = lockFile(filepath.Join(dir, lockName), os.O_CREATE); err == nil {
		_, err = s.lock.WriteString(dir)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	go func() {
		defer close(s.swept)
		sweep(filepath.Dir(dir))
	}()
	return s, nil
}

func (s *scratch) remove() (err error) {
	<-s.swept
	s.lock.Close()
	// A process that was just killed may still finish a write, or hold a file open.
	for pause := time.Millisecond; pause < 2*time.Second; pause *= 2 {
		if err = os.RemoveAll(s.dir); err == nil {
			break
		}
		time.Sleep(pause)
	}
	return err
}

// sweep removes the folders of sessions that were killed. Such a folder has a
// lock that nobody holds, in which its own path was written under that lock.
func sweep(root string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		dir := filepath.Join(root, entry.Name())
		path := filepath.Join(dir, lockName)
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(dir)) {
			continue
		}
		lock, err := lockFile(path, 0)
		if err != nil {
			continue
		}
		lock.Close()
		if written, _ := os.ReadFile(path); string(written) == dir {
			_ = os.RemoveAll(dir)
		}
	}
}

// claimProfile locks a persistent profile, and readies it for a new browser.
func claimProfile(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the profile: %w", err)
	}
	lock, err := lockFile(filepath.Join(dir, lockName), os.O_CREATE)
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("the profile %q is %w; close that one, or use another profile", filepath.Base(dir), ErrProfileInUse)
	} else if err != nil {
		return nil, fmt.Errorf("locking the profile: %w", err)
	}
	// A killed browser leaves its own lock behind, and any leaves tabs that would load again.
	for _, name := range []string{"SingletonLock", "SingletonSocket", "SingletonCookie", "Default/Sessions", "Default/Sessions_Encrypted"} {
		_ = os.RemoveAll(filepath.Join(dir, name))
	}
	return lock, nil
}

// preferences keep a browser from storing what is typed, make a PDF a download, and
// keep the cookies that have no expiry date when a person closes the last window.
const preferences = `{
	"credentials_enable_service": false,
	"autofill": {"profile_enabled": false, "credit_card_enabled": false},
	"plugins": {"always_open_pdf_externally": true},
	"safebrowsing": {"enabled": false},
	"session": {"restore_on_startup": 1},
	"search": {"suggest_enabled": false},
	"signin": {"allowed": false, "allowed_on_next_startup": false},
	"net": {"network_prediction_options": 2}
}`

// writePreferences gives a new profile its preferences.
func writePreferences(profile string) error {
	path := filepath.Join(profile, "Default", "Preferences")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(preferences), 0o600)
}
