package workflow

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"foundry/host/internal/cache"
	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/host/internal/run"
	"foundry/scripting/sandbox"
)

// A conversation's files are in its home, a folder under workspaces.
const (
	workspaces = "workspaces"
	// folderFile, beside the homes, tells this folder from those of other nodes. In a home
	// it names the folder that the home was last held in, which a copy of it keeps.
	folderFile = "folder"
	// conversationFile, in a home, holds the conversation's id.
	conversationFile = "conversation"
	// clusterFile marks the home of a conversation that a cluster has known. Any other
	// may be that of an SQLite journal in the same data folder.
	clusterFile = "cluster"

	sandboxesDir, downloadsDir = "sandboxes", "files"
)

func (m *Manager) home(conversation string) string {
	return filepath.Join(m.dataDir, workspaces, folderName(conversation))
}

func (m *Manager) inCluster() bool { return m.tenancy != nil && m.tenancy.node != "" }

func (s *scope) ownDir(name string) (string, error) {
	m := s.manager
	if s.Workspace != "" {
		return makeDir(m.dataDir, workspaces, s.Workspace, name)
	}
	home, err := makeDir(m.home(s.key.conversation))
	if err == nil {
		err = cache.WriteFile(filepath.Join(home, conversationFile), []byte(s.key.conversation))
	}
	if err == nil && m.inCluster() {
		err = markForCluster(home)
	}
	if err != nil {
		return "", err
	}
	return makeDir(home, folderName(s.key.owner, s.key.holder), name)
}

func markForCluster(home string) error {
	return os.WriteFile(filepath.Join(home, clusterFile), nil, 0o600)
}

// hasFiles reports whether anything is in a conversation's workspaces or downloads.
func (m *Manager) hasFiles(conversation string) bool {
	home := m.home(conversation)
	holders, _ := os.ReadDir(home) // there may be none
	for _, holder := range holders {
		dir := filepath.Join(home, holder.Name())
		if !holder.IsDir() {
			continue
		}
		boxes, _ := os.ReadDir(filepath.Join(dir, sandboxesDir))
		inUse := func(box fs.DirEntry) bool { return hasEntries(filepath.Join(dir, sandboxesDir, box.Name())) }
		if slices.ContainsFunc(boxes, inUse) || hasEntries(filepath.Join(dir, downloadsDir)) {
			return true
		}
	}
	return false
}

// hasEntries says yes of a folder that it may not read, since a sandbox can make one so.
func hasEntries(dir string) bool {
	f, err := os.Open(dir)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	names, _ := f.Readdirnames(1)
	return len(names) > 0
}

func (m *Manager) removeHome(conversation string) error {
	return sandbox.RemoveWorkspace(m.home(conversation))
}

// FolderID names the folder of the homes, and is empty until a conversation has held something there.
func (m *Manager) FolderID() string {
	id, _ := os.ReadFile(filepath.Join(m.dataDir, workspaces, folderFile))
	return string(id)
}

func (m *Manager) makeFolderID() (string, error) {
	if id := m.FolderID(); id != "" {
		return id, nil
	}
	dir, err := makeDir(m.dataDir, workspaces)
	if err != nil {
		return "", err
	}
	id := ids.New("dir")
	return id, cache.WriteFile(filepath.Join(dir, folderFile), []byte(id))
}

// stamp notes in a conversation's home, if it has one, the folder that its holding names.
func (m *Manager) stamp(conversation, folder string) error {
	err := cache.WriteFile(filepath.Join(m.home(conversation), folderFile), []byte(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// isOutdated reports whether a conversation has gone on in another folder since its home here was last used.
func (m *Manager) isOutdated(h run.Holding) bool {
	stamp, _ := os.ReadFile(filepath.Join(m.home(h.ConversationID), folderFile))
	return len(stamp) > 0 && h.Folder != string(stamp) && h.Folder != m.FolderID()
}

// homes lists the conversations that have one here.
func (m *Manager) homes() (conversations []string) {
	entries, _ := os.ReadDir(filepath.Join(m.dataDir, workspaces)) // there may be none
	for _, entry := range entries {
		if id, err := os.ReadFile(filepath.Join(m.dataDir, workspaces, entry.Name(), conversationFile)); err == nil {
			conversations = append(conversations, string(id))
		}
	}
	return conversations
}

// Sweep ends what deleted conversations have running, and removes their files. In a
// cluster it also sets aside the files of those that have gone on in another data folder.
// Exists returns [run.ErrNotFound] for a conversation that has been deleted.
func (m *Manager) Sweep(ctx context.Context, exists func(conversation string) error) error {
	m.mu.Lock()
	keys := slices.Collect(maps.Keys(m.scopes))
	m.mu.Unlock()
	for _, key := range keys {
		if errors.Is(exists(key.conversation), run.ErrNotFound) {
			m.evict(key.conversation)
		}
	}
	if m.inCluster() {
		return errors.Join(m.sweepNode(ctx, exists), m.sweepAside(exists))
	}
	var failures []error
	for _, conversation := range m.homes() {
		// This journal does not know a cluster's conversations, as when FOUNDRY_DATABASE_URL was left out.
		if !m.isMarked(conversation) && errors.Is(exists(conversation), run.ErrNotFound) {
			failures = append(failures, m.removeHome(conversation))
		}
	}
	return errors.Join(failures...)
}

func (m *Manager) sweepNode(ctx context.Context, exists func(string) error) error {
	homes := m.homes()
	if len(homes) == 0 {
		return nil
	}
	held, err := m.tenancy.register.HeldIn(ctx, m.FolderID())
	if err != nil {
		return err
	}
	slices.Sort(held)
	var failures []error
	for _, conversation := range homes {
		if _, here := slices.BinarySearch(held, conversation); !here {
			failures = append(failures, m.sweepHome(ctx, conversation, exists))
		} else if !m.isMarked(conversation) {
			failures = append(failures, markForCluster(m.home(conversation)))
		}
	}
	return errors.Join(failures...)
}

func (m *Manager) isMarked(conversation string) bool {
	_, err := os.Stat(filepath.Join(m.home(conversation), clusterFile))
	return err == nil
}

func (m *Manager) sweepHome(ctx context.Context, conversation string, exists func(string) error) error {
	defer m.tenancy.lock(conversation)()
	h, err := m.tenancy.holding(ctx, conversation)
	if errors.Is(err, run.ErrNotFound) {
		if err = exists(conversation); err == nil {
			return markForCluster(m.home(conversation))
		}
	}
	deleted := errors.Is(err, run.ErrNotFound)
	if err != nil && !deleted {
		return err
	}
	if deleted && !m.isMarked(conversation) || !deleted && !m.isOutdated(h) {
		return nil
	}
	if m.evict(conversation); deleted {
		return m.removeHome(conversation)
	}
	return m.setAside(conversation)
}

// folderName stands for names that callers choose, and that may be anything.
func folderName(names ...string) string { return run.Hash(event.Marshal(names))[:24] }

func makeDir(parts ...string) (string, error) {
	dir := filepath.Join(parts...)
	return dir, os.MkdirAll(dir, 0o700)
}
