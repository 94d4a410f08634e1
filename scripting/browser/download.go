package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// The limits of one session.
const (
	maxDownloads     = 1000
	maxDownloadBytes = 2 << 30
)

// The values of [Download.State].
const (
	downloading = "downloading"
	completed   = "completed"
	failed      = "failed"
)

// Download is a file that a page sent.
type Download struct {
	// Name is its name in the folder for downloads, once it is complete.
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
	// State is "downloading", "completed" or "failed".
	State string `json:"state"`
	Error string `json:"error,omitempty"`
}

type download struct {
	Download
	guid string
	told string // the state that was last reported
}

// stagingDir is where the browser saves files, under names of its own making.
func (s *Session) stagingDir() string { return filepath.Join(s.process.scratch.dir, "downloads") }

func (s *Session) downloadBehaviour() object {
	if s.config.Downloads == "" {
		return object{"behavior": "deny", "eventsEnabled": true}
	}
	return object{"behavior": "allowAndName", "downloadPath": s.stagingDir(), "eventsEnabled": true}
}

func (s *Session) downloadBegan(_ string, e *event) {
	if len(s.downloads) >= maxDownloads {
		s.conn.post("", "Browser.cancelDownload", object{"guid": e.GUID})
		return
	}
	d := &download{guid: e.GUID, Download: Download{Name: fileName(e.SuggestedFilename), State: downloading}}
	if s.config.Downloads == "" {
		d.State, d.Error = failed, "this browser has no folder for downloads"
	}
	s.downloads = append(s.downloads, d)
}

func (s *Session) downloadProgressed(_ string, e *event) {
	var d *download
	total := int64(max(e.ReceivedBytes, e.TotalBytes))
	for _, other := range s.downloads {
		if other.guid == e.GUID {
			d = other
		} else if other.State != failed {
			total += other.Bytes
		}
	}
	if d == nil || d.State != downloading {
		return
	}
	d.Bytes = int64(e.ReceivedBytes)
	switch {
	case total > maxDownloadBytes:
		s.conn.post("", "Browser.cancelDownload", object{"guid": d.guid})
		d.State, d.Error = failed, fmt.Sprintf("a session may download %d GiB in all", maxDownloadBytes>>30)
	case e.State == "canceled":
		d.State, d.Error = failed, "it was interrupted or refused"
	case e.State == "completed":
		name := d.Name
		s.delivering.Go(func() { s.deliver(d, name) })
	}
}

func (s *Session) deliver(d *download, name string) {
	name, err := moveInto(s.config.Downloads, name, filepath.Join(s.stagingDir(), filepath.Base(d.guid)))
	s.update(func() {
		if err != nil {
			d.State, d.Error = failed, err.Error()
		} else {
			d.State, d.Name = completed, name
		}
	})
}

// moveInto moves a file into a folder, under a name that nothing there has yet.
func moveInto(dir, name, from string) (string, error) {
	source, err := os.Open(from)
	if err != nil {
		return "", err
	}
	defer os.Remove(from)
	defer source.Close()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	ext := filepath.Ext(name)
	stem := strings.TrimSuffix(name, ext)
	for n := 2; ; n++ {
		file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			name = fmt.Sprintf("%s (%d)%s", stem, n, ext)
			continue
		} else if err != nil {
			return "", err
		}
		_, err = io.Copy(file, source)
		if err = errors.Join(err, file.Close()); err != nil {
			_ = os.Remove(file.Name())
		}
		return name, err
	}
}

// fileName makes a name that a server chose safe to save under: one that is not
// a path, a hidden file, or a config that a later run in that folder would trust.
func fileName(suggested string) string {
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) || !unicode.IsPrint(r) {
			return '_'
		}
		return r
	}, suggested)
	name = strings.Trim(strings.ToValidUTF8(name[max(0, len(name)-200):], ""), ". ")
	if !filepath.IsLocal(name) || strings.EqualFold(name, "foundry.toml") {
		return strings.TrimSuffix("download-"+name, "-")
	}
	return name
}

// awaitDownloads waits, as long as ctx lets it, for all but the first few.
func (s *Session) awaitDownloads(ctx context.Context, skip int) {
	_ = s.await(ctx, func() bool {
		return !slices.ContainsFunc(s.downloads[skip:], func(d *download) bool { return d.State == downloading })
	})
}

func (s *Session) describeDownload(d *download) Download {
	shown := d.Download
	shown.Name = s.secrets.scrub(shown.Name)
	return shown
}

// Downloads lists the session's downloads. It first waits, for up to timeoutMS
// or 30 s for 0, until there are at least count and none is under way.
func (s *Session) Downloads(ctx context.Context, count, timeoutMS int) ([]Download, error) {
	timeout, err := timeoutOf(timeoutMS, navigationTimeout)
	if err != nil {
		return nil, err
	}
	return operate(ctx, s, timeout+actionTimeout, func(ctx context.Context) ([]Download, error) {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_ = s.await(limited, func() bool { return len(s.downloads) >= count })
		s.awaitDownloads(limited, 0)
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.downloads) < count {
			return nil, fmt.Errorf("only %d of %d downloads began within %s", len(s.downloads), count, timeout)
		}
		all := []Download{}
		for _, d := range s.downloads {
			d.told = d.State
			all = append(all, s.describeDownload(d))
		}
		return all, nil
	})
}
