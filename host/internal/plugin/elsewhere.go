package plugin

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"foundry/host/internal/grant"
)

// mountPaths returns the guest's mounts. The root is always one, granted or not:
// a path under no mount would fail inside the guest, with no event and no remedy.
func (g *Grants) mountPaths() []string {
	var paths []string
	for _, folder := range g.Folders {
		paths = append(paths, folder.Guest)
	}
	if !slices.Contains(paths, "/") {
		paths = append(paths, "/")
	}
	return paths
}

// granted reports whether there is a folder behind the mount. A replay never asks.
func (m *mount) granted() bool { return m.index < len(m.session.grants.Folders) }

// probes are where runtimes look for time zones and certificates, and carry on without.
var probes = []string{"zoneinfo", "/etc/localtime", "/usr/lib/locale/", "/etc/ssl/", "/etc/pki/"}

// refuseElsewhere returns the error for a path outside every granted folder.
func (m *mount) refuseElsewhere(name string, write bool) error {
	target := m.path(name)
	if slices.ContainsFunc(probes, func(probe string) bool { return strings.Contains(target, probe) }) {
		return fs.ErrNotExist
	}
	folder := path.Dir(target)
	for _, asked := range m.session.module.Manifest.Permissions.Files {
		if target == asked.Path || strings.HasPrefix(target, asked.Path+"/") {
			folder = asked.Path
		}
	}
	return &grant.Refusal{Kind: grant.KindFile, Target: target, Reason: "which is in no granted folder", Allow: grant.AllowFolder(folder, write)}
}
