package grant

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"time"

	"foundry/sdk/api"
)

var errNo = errors.ErrUnsupported

type Rule struct{ text string }

func ParseRule(s string) (Rule, error) { return Rule{s}, nil }
func (r Rule) String() string          { return r.text }
func (r Rule) Covers(other Rule) bool  { return r == other }

type Secret struct {
	Name, Value string
	Hosts       []Rule
	Raw         bool
}

func Placeholder(name string) string { return "FOUNDRY_SECRET_" + name + "_END" }

type Scrubber struct{}
type Stream struct{}

func NewScrubber(map[string]string) *Scrubber { return nil }
func (s *Scrubber) Bytes(b []byte) []byte     { return b }
func (s *Scrubber) String(text string) string { return text }
func (s *Scrubber) JSON(doc []byte) []byte    { return doc }
func (s *Scrubber) Stream() *Stream           { return &Stream{} }
func (s *Stream) Write(piece string) string   { return piece }
func (s *Stream) Flush() string               { return "" }

type Network struct {
	Rules     []Rule
	Secrets   []Secret
	Scrubber  *Scrubber
	Forbidden func(netip.AddrPort) bool
	Resolve   func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial      func(ctx context.Context, addr netip.AddrPort) (net.Conn, error)
}

func (n *Network) Do(context.Context, api.HTTPRequest) (api.HTTPResponse, error) {
	return api.HTTPResponse{}, errNo
}
func (n *Network) Close() {}

type Mount struct {
	Guest, Dir string
	Write      bool
}
type Protection struct{ Hidden, ReadOnly []string }
type Folder struct{}

func ParseMount(string, bool) (Mount, error)                          { return Mount{}, errNo }
func OpenFolder(Mount, Protection) (*Folder, error)                   { return nil, errNo }
func (f *Folder) OpenFile(string, int, fs.FileMode) (*os.File, error) { return nil, errNo }
func (f *Folder) ReadDir(string) ([]fs.DirEntry, error)               { return nil, errNo }
func (f *Folder) Stat(string) (fs.FileInfo, error)                    { return nil, errNo }
func (f *Folder) Lstat(string) (fs.FileInfo, error)                   { return nil, errNo }
func (f *Folder) Mkdir(string, fs.FileMode) error                     { return errNo }
func (f *Folder) Rename(_, _ string) error                            { return errNo }
func (f *Folder) Remove(string) error                                 { return errNo }
func (f *Folder) Readlink(string) (string, error)                     { return "", errNo }
func (f *Folder) Chtimes(_ string, _, _ time.Time) error              { return errNo }
func (f *Folder) Close() error                                        { return nil }
