// Package inspector serves Foundry's web interface, which is a client of the
// public API. It imports nothing from the host.
//
// The sources are in web, and what they are bundled into is committed in dist,
// so that building Foundry needs no Node.
package inspector

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed dist
var dist embed.FS

//go:embed page.html
var pageSource string

// policy lets the page load only its own files, reach only its own origin, and
// hand no string to the HTML parser.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes does not rely on the system's table, which on Windows can be wrong.
var mediaTypes = map[string]string{
	".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".svg": "image/svg+xml", ".txt": "text/plain; charset=utf-8",
}

// Options say where the inspector is served, and what it is called. All may be empty.
type Options struct {
	// BasePath is what browsers put before every path, such as "/foundry".
	BasePath string
	// Name heads the page, Label goes under it, and Descriptor ends the browser's title.
	Name, Label, Descriptor string
	// Accent is a colour, as #rrggbb.
	Accent string
}

// Handler serves the inspector's files under /assets/, and its page at every
// other path. Requests must come with the base path taken off. Nothing that it
// serves is secret, so it needs no token.
func Handler(opts Options) http.Handler {
	opts.Name, opts.Label = cmp.Or(opts.Name, "Foundry"), cmp.Or(opts.Label, "Agent host")
	opts.Descriptor = cmp.Or(opts.Descriptor, "Inspector")
	var page bytes.Buffer
	if err := template.Must(template.New("page").Parse(pageSource)).Execute(&page, opts); err != nil {
		panic(err) // the template is embedded, and its data is strings
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, mediaType := page.Bytes(), "text/html; charset=utf-8"
		if name, ok := strings.CutPrefix(r.URL.Path, "/assets/"); ok {
			var err error
			if body, err = dist.ReadFile("dist/" + name); err != nil {
				http.NotFound(w, r)
				return
			}
			mediaType = mediaTypes[path.Ext(name)]
		}
		header := w.Header()
		header.Set("Content-Type", mediaType)
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-cache")
		header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(body)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
	})
}
