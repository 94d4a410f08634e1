// Portal is a site to try download.js on. Any user may sign in with the password in PORTAL_PASSWORD.
package main

import (
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

const signInPage = `<!doctype html><title>Sign in</title>%s
<form method="post" action="/signin">
<p><label>User <input name="user"></label>
<p><label>Password <input name="password" type="password"></label>
<p><button>Sign in</button></form>`

func main() {
	addr := flag.String("addr", "127.0.0.1:8742", "where to listen")
	flag.Parse()
	password, session := os.Getenv("PORTAL_PASSWORD"), rand.Text()
	if password == "" {
		log.Fatal("set PORTAL_PASSWORD")
	}

	http.HandleFunc("GET /signin", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, signInPage, "") })
	http.HandleFunc("POST /signin", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("password") != password {
			fmt.Fprintf(w, signInPage, `<p role="alert">Wrong user or password.</p>`)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "session", Value: session, MaxAge: 7 * 24 * 60 * 60, HttpOnly: true})
		http.Redirect(w, r, "/reports", http.StatusSeeOther)
	})
	private := func(pattern string, handler http.HandlerFunc) {
		http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if cookie, err := r.Cookie("session"); err != nil || cookie.Value != session {
				http.Redirect(w, r, "/signin", http.StatusSeeOther)
				return
			}
			handler(w, r)
		})
	}
	private("GET /reports", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><title>Reports</title><h1>Daily sales</h1><ul>")
		for age := 1; age <= 3; age++ {
			fmt.Fprintf(w, `<li>%s <a href="/reports/%[1]s">Download</a>`, time.Now().AddDate(0, 0, -age).Format(time.DateOnly))
		}
	})
	private("GET /reports/{day}", func(w http.ResponseWriter, r *http.Request) {
		day, err := time.Parse(time.DateOnly, r.PathValue("day"))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Disposition", "attachment; filename=sales-"+day.Format(time.DateOnly)+".csv")
		fmt.Fprint(w, "product,sold\nbread,212\ncake,37\n")
	})

	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, nil))
}
