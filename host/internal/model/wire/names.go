package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"regexp"

	"foundry/host/internal/loop"
)

const (
	maxNameLength = 64
	// digestLength is the only length of call id that Mistral takes.
	digestLength = 9
	unnamedTool  = "unnamed"
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// toolNames maps tools' names, one to one, to names that every provider takes.
type toolNames struct {
	wire, host map[string]string
}

func newToolNames(tools []loop.Tool) *toolNames {
	n := &toolNames{wire: map[string]string{}, host: map[string]string{}}
	// Names that are already acceptable go first, so that they never change.
	for _, tool := range tools {
		if len(tool.Name) <= maxNameLength && !notInName.MatchString(tool.Name) {
			n.toWire(tool.Name)
		}
	}
	return n
}

func (n *toolNames) toWire(name string) string {
	if mapped, ok := n.wire[name]; ok {
		return mapped
	}
	plain := cmp.Or(notInName.ReplaceAllString(name, "_"), unnamedTool)
	mapped := plain
	for salt := 0; ; salt++ {
		if _, taken := n.host[mapped]; !taken && len(mapped) <= maxNameLength {
			break
		}
		mapped = plain[:min(len(plain), maxNameLength-digestLength-1)] + "_" + digest(name, salt)
	}
	n.wire[name], n.host[mapped] = mapped, name
	return mapped
}

// fromWire leaves a name that the model made up as it is.
func (n *toolNames) fromWire(name string) string { return cmp.Or(n.host[name], name) }

// callIDs holds the wire ids that one request has used.
type callIDs map[string]bool

// toWire gives a call the same id in every request, which keeps the provider's cache valid.
func (used callIDs) toWire(hostID string) string {
	for salt := 0; ; salt++ {
		if id := digest(hostID, salt); !used[id] {
			used[id] = true
			return id
		}
	}
}

func digest(text string, salt int) string {
	sum := sha256.Sum256(fmt.Append(nil, salt, ":", text))
	return base32.StdEncoding.EncodeToString(sum[:])[:digestLength]
}
