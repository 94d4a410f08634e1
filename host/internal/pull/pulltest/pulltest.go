// Package pulltest runs a real registry on loopback, and publishes to it.
package pulltest

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"foundry/host/internal/testenv"
)

// Registry is a running docker-registry.
type Registry struct {
	// Host is its address, and Dir holds its files.
	Host, Dir string
	// Stop ends it before the test does.
	Stop func()
	t    testing.TB
}

// The account of a private registry.
const (
	User     = "publisher"
	Password = "open-sesame"
	htpasswd = User + ":$2a$04$foundrytestsaltfoundrukF5X5HPB12uqHenq45qK8WbQICv.8Ne\n"
)

var listening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

// Start starts a registry, which if private lets in only [User].
func Start(t testing.TB, private bool) *Registry {
	t.Helper()
	program := testenv.Program(t, "docker-registry")
	r := &Registry{Dir: t.TempDir(), t: t}
	config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: '127.0.0.1:0'}\n", r.Dir)
	if private {
		config += fmt.Sprintf("auth: {htpasswd: {realm: test, path: %q}}\n", testenv.WriteFile(t, r.Dir, "htpasswd", htpasswd))
	}
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, "serve", testenv.WriteFile(t, r.Dir, "config.yml", config))
	r.Stop = sync.OnceFunc(func() {
		kill()
		_ = cmd.Wait()
	})
	t.Cleanup(r.Stop)
	log, err := cmd.StderrPipe()
	r.check(err)
	r.check(cmd.Start())
	var said string
	for lines := bufio.NewScanner(log); lines.Scan(); said += lines.Text() + "\n" {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			r.Host = match[1]
			return r
		}
	}
	t.Fatalf("the registry did not start:\n%s", said)
	return nil
}

func (r *Registry) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Layer is a blob, and how a manifest describes it.
type Layer struct {
	MediaType, Title string
	Data             []byte
}

// Archive returns a layer of files, given as names and contents.
func Archive(pairs ...string) Layer {
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	archive := tar.NewWriter(zipped)
	for pair := range slices.Chunk(pairs, 2) {
		_ = archive.WriteHeader(&tar.Header{Name: pair[0], Mode: 0o644, Size: int64(len(pair[1]))})
		_, _ = io.WriteString(archive, pair[1])
	}
	_, _ = archive.Close(), zipped.Close() // a buffer takes every write
	return Layer{MediaType: oci.MediaTypeImageLayerGzip, Data: buffer.Bytes()}
}

func (r *Registry) repository(name string) *remote.Repository {
	r.t.Helper()
	repository, err := remote.NewRepository(r.Host + "/" + name)
	r.check(err)
	repository.PlainHTTP = true
	repository.Client = &auth.Client{Cache: auth.NewCache(), Credential: auth.StaticCredential(r.Host, auth.Credential{Username: User, Password: Password})}
	return repository
}

// Push publishes layers as REPOSITORY:TAG, under a manifest of the given media type.
func (r *Registry) Push(name, mediaType string, layers ...Layer) oci.Descriptor {
	r.t.Helper()
	repository := r.repository(name)
	push := func(layer Layer) oci.Descriptor {
		described, err := oras.PushBytes(r.t.Context(), repository, layer.MediaType, layer.Data)
		r.check(err)
		if layer.Title != "" {
			described.Annotations = map[string]string{oci.AnnotationTitle: layer.Title}
		}
		return described
	}
	m := oci.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: mediaType, Config: push(Layer{MediaType: "application/vnd.wasm.config.v0+json", Data: []byte("{}")})}
	for _, layer := range layers {
		m.Layers = append(m.Layers, push(layer))
	}
	return r.tag(repository, mediaType, m)
}

// PushIndex publishes an index of manifests as REPOSITORY:TAG.
func (r *Registry) PushIndex(name string, manifests ...oci.Descriptor) oci.Descriptor {
	r.t.Helper()
	return r.tag(r.repository(name), oci.MediaTypeImageIndex, oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: manifests})
}

func (r *Registry) tag(repository *remote.Repository, mediaType string, manifest any) oci.Descriptor {
	r.t.Helper()
	data, err := json.Marshal(manifest)
	r.check(err)
	described, err := oras.TagBytes(r.t.Context(), repository, mediaType, data, repository.Reference.Reference)
	r.check(err)
	return described
}
