package workflow

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"foundry/host/internal/run"
	"foundry/scripting/sandbox"
)

// asideDir has the homes whose conversations went on without them. It is under workspaces,
// which may be a volume of its own.
const asideDir = "set-aside"

// setAside takes an outdated home out of its conversation's way. Its files may be the only
// copy of a user's work, so they stay for as long as the conversation does.
func (m *Manager) setAside(conversation string) error {
	if !m.hasFiles(conversation) {
		return m.removeHome(conversation)
	}
	dir, err := makeDir(m.dataDir, workspaces, asideDir)
	if err != nil {
		return err
	}
	to := filepath.Join(dir, folderName(conversation)+time.Now().UTC().Format("-20060102T150405.000000Z"))
	if err := os.Rename(m.home(conversation), to); err != nil {
		return err
	}
	m.mu.Lock()
	log := m.log
	m.mu.Unlock()
	log.Warn("a conversation went on at another node without its files; they are set aside until it is deleted", "conversation", conversation, "folder", to)
	return nil
}

// sweepAside removes what was set aside for conversations that have been deleted.
func (m *Manager) sweepAside(exists func(conversation string) error) error {
	dir := filepath.Join(m.dataDir, workspaces, asideDir)
	entries, _ := os.ReadDir(dir) // there may be none
	var failures []error
	for _, entry := range entries {
		home := filepath.Join(dir, entry.Name())
		if id, err := os.ReadFile(filepath.Join(home, conversationFile)); err == nil && errors.Is(exists(string(id)), run.ErrNotFound) {
			failures = append(failures, sandbox.RemoveWorkspace(home))
		}
	}
	return errors.Join(failures...)
}
