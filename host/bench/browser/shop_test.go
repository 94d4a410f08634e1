package browser

import (
	"fmt"
	"html/template"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// confirmation is on the last page of the workflow, and nowhere else.
const confirmation = "K7-4821"

var shopPages = template.Must(template.New("").Parse(`
{{define "top"}}<!doctype html><html lang="en"><meta charset="utf-8"><title>{{.}} - Trail Shop</title><link rel="icon" href="data:,">
<header><a href="/">Trail Shop</a><nav aria-label="Departments"><ul>
<li><a href="/d/men">Men</a><li><a href="/d/women">Women</a><li><a href="/d/kids">Kids</a><li><a href="/d/camping">Camping</a>
<li><a href="/d/climbing">Climbing</a><li><a href="/d/sale">Sale</a></ul></nav></header><main><h1>{{.}}</h1>{{end}}

{{define "bottom"}}</main><footer><ul><li><a href="/help">Help</a><li><a href="/returns">Returns</a><li><a href="/stores">Stores</a>
<li><a href="/privacy">Privacy</a></ul><p>Free delivery on orders over $50.</p></footer>{{end}}

{{define "search"}}<form action="/search" role="search"><label>Find a product <input name="q"></label> <button>Search</button></form>{{end}}

{{define "signin"}}{{template "top" "Your account"}}<form method="post" action="/session">
<p><label>Email <input name="email" type="email"></label><p><label>Password <input name="password" type="password"></label>
<p><button>Sign in</button> <a href="/reset">Forgotten it?</a></form>{{template "bottom"}}{{end}}

{{define "home"}}{{template "top" "Welcome back"}}{{template "search"}}<p>Your last order was delivered on Tuesday.</p>{{template "bottom"}}{{end}}

{{define "results"}}{{template "top" "Results"}}{{template "search"}}<ul>{{range $i, $name := .}}
<li><h2><a href="/product/{{$i}}">{{$name}}</a></h2><p>Waterproof, with taped seams.</p><p>$1{{$i}}.00</p></li>{{end}}</ul>{{template "bottom"}}{{end}}

{{define "product"}}{{template "top" .}}<p>A light shell for wet days. It packs into its own pocket.</p>
<table><tr><th>Weight<td>310 g<tr><th>Fabric<td>Recycled nylon<tr><th>Pockets<td>Three</table>
<form method="post" action="/order"><input type="hidden" name="product" value="{{.}}">
<label for="size">Size</label> <select id="size" name="size"><option>Small<option>Medium<option>Large</select> <button>Place order</button></form>{{template "bottom"}}{{end}}

{{define "ordered"}}{{template "top" "Thank you"}}<p id="number">Your order number is {{.}}.</p>{{template "bottom"}}{{end}}`))

// shop is a site of five plain pages. It counts orders, and fails the test on a wrong step.
type shop struct {
	url    string
	orders atomic.Int64
}

func newShop(t testing.TB) *shop {
	var products []string
	for _, line := range []string{"Alder", "Birch", "Cedar", "Rowan"} {
		for _, kind := range []string{"rain jacket", "down jacket", "fleece jacket"} {
			products = append(products, line+" "+kind)
		}
	}
	s, mux := &shop{}, http.NewServeMux()
	page := func(pattern, name string, data func(*http.Request) (value any, ok bool)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			value, ok := data(r)
			if _, err := r.Cookie("session"); !ok || err != nil && name != "signin" {
				t.Errorf("the shop refuses %s %s %v", r.Method, r.URL, r.Form)
			}
			_ = shopPages.ExecuteTemplate(w, name, value)
		})
	}
	always := func(*http.Request) (any, bool) { return nil, true }
	page("GET /signin", "signin", always)
	mux.HandleFunc("POST /session", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("email") == "buyer@example.com" && r.FormValue("password") == "open sesame" {
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "1"})
		}
		http.Redirect(w, r, "/home", http.StatusSeeOther)
	})
	page("GET /home", "home", always)
	page("GET /search", "results", func(r *http.Request) (any, bool) { return products, r.FormValue("q") == "jacket" })
	for i, name := range products {
		page(fmt.Sprintf("GET /product/%d", i), "product", func(*http.Request) (any, bool) { return name, true })
	}
	page("POST /order", "ordered", func(r *http.Request) (any, bool) {
		s.orders.Add(1)
		return confirmation, r.FormValue("product") == "Cedar rain jacket" && r.FormValue("size") == "Large"
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}
