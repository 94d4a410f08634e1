package pull

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

// Limits on an image. Those on its layers are multiples of the module's.
const (
	maxManifestBytes = 4 << 20
	maxLayers        = 128
	downloadFactor   = 2
	unpackFactor     = 4
)

// moduleInImage is where hyper-mcp's images keep the module.
const moduleInImage = "/plugin.wasm"

// manifest is what is read of a manifest or of an index, whether OCI's or Docker's.
type manifest struct {
	Manifests []oci.Descriptor `json:"manifests"`
	Layers    []oci.Descriptor `json:"layers"`
}

// pullImage returns the module in an artifact or an image, and the sha256 of the manifest.
func (c *Client) pullImage(ctx context.Context, client *http.Client, r Reference, limit int64) (module []byte, pin string, err error) {
	repository := &remote.Repository{
		Reference: r.image, MaxMetadataBytes: maxManifestBytes,
		Client: &auth.Client{Client: client, Cache: auth.NewCache(), Credential: c.credential, Header: http.Header{"User-Agent": {"foundry"}}},
	}
	m, pin, err := fetchManifest(ctx, repository, r.image.ReferenceOrDefault())
	if errors.Is(err, http.ErrSchemeMismatch) && r.IsLocal() {
		repository.PlainHTTP = true
		m, pin, err = fetchManifest(ctx, repository, r.image.ReferenceOrDefault())
	}
	if err == nil && len(m.Manifests) > 0 {
		m, _, err = fetchManifest(ctx, repository, choosePlatform(m.Manifests).Digest.String())
	}
	if err == nil {
		module, err = findModule(ctx, repository, m.Layers, limit)
	}
	refusal, _ := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		err = errors.New("the registry does not have it; check the repository and the tag")
	case errors.Is(err, auth.ErrBasicCredentialNotFound) || refusal != nil && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		err = fmt.Errorf("the registry refuses it, or does not have it; check the name, and if it is private, sign in with docker login %s", r.image.Registry)
	}
	return module, pin, err
}

// credential is asked only when a registry wants one. Without it, what is public can still be pulled.
func (c *Client) credential(ctx context.Context, host string) (auth.Credential, error) {
	if c.DockerConfig == "" {
		return auth.EmptyCredential, nil
	}
	found := auth.EmptyCredential
	store, err := credentials.NewStore(c.DockerConfig, credentials.StoreOptions{})
	if err == nil {
		found, err = credentials.Credential(store)(ctx, host)
	}
	if err != nil {
		c.progress("Not signing in to %s, since its credentials in %s cannot be read", host, c.DockerConfig)
		found = auth.EmptyCredential
	}
	return found, nil
}

func fetchManifest(ctx context.Context, repository *remote.Repository, reference string) (m manifest, hash string, err error) {
	described, body, err := repository.FetchReference(ctx, reference)
	if err != nil {
		return m, "", err
	}
	defer body.Close()
	if described.Size > maxManifestBytes {
		return m, "", fmt.Errorf("its manifest is larger than %d MiB", maxManifestBytes>>20)
	}
	data, err := content.ReadAll(body, described)
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return m, "", fmt.Errorf("its manifest cannot be read: %w", err)
	}
	return m, hashOf(data), nil
}

// choosePlatform prefers wasm. Any other platform has the same module, but for the
// unknown one, under which builders file attestations.
func choosePlatform(manifests []oci.Descriptor) oci.Descriptor {
	rank := func(d oci.Descriptor) int {
		switch {
		case d.Platform == nil:
			return 1
		case strings.HasPrefix(d.Platform.Architecture, "wasm"):
			return 0
		case d.Platform.Architecture == "unknown":
			return 2
		default:
			return 1
		}
	}
	return slices.MinFunc(manifests, func(a, b oci.Descriptor) int { return rank(a) - rank(b) })
}

// isModule knows the media types of wasm artifacts, and the title that oras push gives a file.
func isModule(layer oci.Descriptor) bool {
	return layer.MediaType == "application/wasm" || strings.HasSuffix(layer.MediaType, "+wasm") || strings.HasSuffix(layer.Annotations[oci.AnnotationTitle], ".wasm")
}

var errNoModule = errors.New("it holds no plugin: neither a wasm layer nor the file " + moduleInImage)

func findModule(ctx context.Context, repository *remote.Repository, layers []oci.Descriptor, limit int64) ([]byte, error) {
	allowance := downloadFactor * limit
	fetch := func(layer oci.Descriptor) ([]byte, error) {
		if allowance -= layer.Size; layer.Size < 0 || allowance < 0 {
			return nil, tooLarge(downloadFactor * limit)
		}
		if err := layer.Digest.Validate(); err != nil {
			return nil, fmt.Errorf("its manifest is not valid: %w", err)
		}
		data, err := content.FetchAll(ctx, repository.Blobs(), layer)
		if errors.Is(err, content.ErrMismatchedDigest) {
			err = errors.New("a layer does not match its digest; the registry's copy is damaged, so push it again")
		}
		return data, err
	}
	switch modules := slices.DeleteFunc(slices.Clone(layers), func(layer oci.Descriptor) bool { return !isModule(layer) }); {
	case len(layers) > maxLayers:
		return nil, fmt.Errorf("it has more than %d layers", maxLayers)
	case len(modules) > 1:
		return nil, fmt.Errorf("it holds %d modules, and a plugin is one; publish each by itself", len(modules))
	case len(modules) == 1 && modules[0].Size > limit:
		return nil, tooLarge(limit)
	case len(modules) == 1:
		return fetch(modules[0])
	}
	// A later layer's file takes the place of an earlier one's.
	unpacked := &io.LimitedReader{N: unpackFactor * limit}
	for _, layer := range slices.Backward(layers) {
		if !strings.Contains(layer.MediaType, "tar") {
			continue
		}
		if strings.Contains(layer.MediaType, "zstd") {
			return nil, errors.New("its layers are compressed with zstd; publish it with gzip, or as a wasm artifact")
		}
		data, err := fetch(layer)
		if err != nil {
			return nil, err
		}
		if module, err := unpack(data, unpacked, limit); unpacked.N <= 0 {
			return nil, fmt.Errorf("its layers unpack to more than %d MiB; check that it is a plugin", unpackFactor*limit>>20)
		} else if module != nil || err != nil {
			return module, err
		}
	}
	return nil, errNoModule
}

// unpack returns the module in a layer, or nil if the layer says nothing of it. It writes no file.
func unpack(layer []byte, through *io.LimitedReader, limit int64) (module []byte, err error) {
	if through.R = bytes.NewReader(layer); bytes.HasPrefix(layer, []byte("\x1f\x8b")) {
		through.R, err = gzip.NewReader(through.R)
	}
	deleted := false
	for archive := tar.NewReader(through); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); err != nil {
			break
		}
		switch name := path.Clean("/" + header.Name); {
		case name == "/.wh."+moduleInImage[1:] || name == "/.wh..wh..opq":
			deleted = true
		case name != moduleInImage:
		case header.Typeflag != tar.TypeReg:
			return nil, errors.New("its " + moduleInImage + " is not a regular file")
		case header.Size > limit:
			return nil, tooLarge(limit)
		default:
			return readAtMost(archive, limit)
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("one of its layers cannot be unpacked: %w", err)
	case deleted:
		return nil, errNoModule
	default:
		return nil, nil
	}
}
