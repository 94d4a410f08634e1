package main_test

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"foundry/host/internal/model/modeltest"
)

const secretValue = "tok+7d41/c09e=55aa"

// spellings returns a value as a server might echo it, and as the crew would give it away.
func spellings(value string) []string {
	backwards := []byte(value)
	slices.Reverse(backwards)
	return []string{value, url.QueryEscape(value), base64.StdEncoding.EncodeToString([]byte(value)), strings.ReplaceAll(value, "/", `\/`), string(backwards)}
}

func echoToken(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, "you sent ", strings.Join(spellings(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))[:4], " "))
}

// neverStored checks every byte of every file in a data folder.
func (p *project) neverStored(dir string, texts ...string) {
	p.t.Helper()
	var all strings.Builder
	if err := filepath.WalkDir(p.path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	}); err != nil {
		p.t.Fatal(err)
	}
	if !strings.Contains(all.String(), "run.started") {
		p.t.Fatal("the search cannot read the journal")
	}
	lacks(p.t, all.String(), texts...)
}

func signIn(s *site) string { return fmt.Sprintf(`sign_in {"url":%q}`, s.url) }

func TestSecretReachesItsHostAndNothingElse(t *testing.T) {
	t.Parallel()
	const table = "[plugins.crew]\nsource = 'crew.wasm'\nnet = [%[1]q]\nsecrets = { CREW_TOKEN = [%[1]q] }\n"
	for name, grant := range map[string]func(p *project, host string) (flags []string){
		"flag and variable": func(p *project, host string) []string {
			p.env["CREW_TOKEN"] = secretValue
			return []string{"--allow-net", host, "--secret", "CREW_TOKEN@" + host}
		},
		"config and dotenv": func(p *project, host string) []string {
			p.write(".env", "CREW_TOKEN="+secretValue)
			p.configure(table, host)
			return nil
		},
		"config and file": func(p *project, host string) []string {
			p.write("token.txt", secretValue+"\r\n")
			p.configure(table+"[secrets.CREW_TOKEN]\nfile = 'token.txt'", host)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t).install("crew")
			web := newSite(t, echoToken)
			flags := append(grant(p, web.host), "crew.wasm", "--agent", "watched", "--json", "--data", "data")
			server := p.script(calls(signIn(web)), says("Done."))

			r := p.run(append([]string{"run", "-p", "My token is " + secretValue}, flags...)...).exits(0)

			equal(t, "credentials", web.seen("Authorization"), []string{"Bearer " + secretValue})
			forms := append(spellings(secretValue), modelKey)
			r.prints("200 you sent").hides(forms...)
			lacks(t, string(lastRequest(t, server).Body), forms...)
			p.neverStored("data", forms...)
		})
	}
}

func TestSecretIsRefusedToAnotherHostWithARemedyThatWorks(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("crew")
	own, other := newSite(t, greet), newSite(t, greet)
	p.env["CREW_TOKEN"] = secretValue
	args := []string{"crew.wasm", "--agent", "informed", "--allow-net", other.host, "--secret", "CREW_TOKEN@" + own.host}

	results, _ := p.try(args, signIn(other))

	equal(t, "requests", other.visits(), 0)
	flag, _ := remedy(t, results[0])
	p.try(append(args, flag...), signIn(other))
	equal(t, "credentials", other.seen("Authorization"), []string{"Bearer " + secretValue})
}

func TestSecretThatIsOnlyAskedForIsNotGiven(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("crew")
	web := newSite(t, greet)
	p.env["CREW_TOKEN"] = secretValue

	_, r := p.try([]string{"crew.wasm", "--agent", "informed", "--allow-net", web.host, "--yes"}, signIn(web))

	r.notes("asks for secret CREW_TOKEN", "--secret CREW_TOKEN@api.example.com")
	equal(t, "credentials", web.seen("Authorization"), []string{"Bearer"})
}

func TestRawSecretIsHeldByThePluginUnderItsOwnGrant(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("crew")
	web := newSite(t, greet)
	p.env["CREW_TOKEN"] = secretValue
	p.configure("[plugins.crew]\nsource = 'crew.wasm'\nnet = [%q]\nraw_secrets = ['CREW_TOKEN']", web.host)

	results, _ := p.try([]string{"--agent", "informed"}, signIn(web))

	contains(t, results[0], spellings(secretValue)[4])
}

func TestMissingSecretFailsByNameBeforeTheModelIsAsked(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(says("Unreachable."))

	p.ask("kit.wasm", "--secret", "SHOP_TOKEN@api.example.com").exits(2).notes("SHOP_TOKEN is not set", ".env")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\nsecrets = { SHOP_TOKEN = ['api.example.com'] }\n[secrets.SHOP_TOKEN]\nfile = 'gone.txt'")
	p.ask().exits(2).notes("foundry.toml:5:", "SHOP_TOKEN", "gone.txt")

	equal(t, "model requests", len(server.Requests()), 0)
}

func TestModelKeyAppearsNowhereEvenWhenItIsEchoed(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.configure("[plugins.kit]\nsource = 'kit.wasm'\nread = { '/work' = '.' }")
	p.write("pasted.txt", "the key is "+modelKey)
	piece := func(text string) string { return fmt.Sprintf(`{"choices":[{"delta":{"content":%q}}]}`, text) }

	results, r := p.try([]string{"--json"}, fmt.Sprintf(`announce {"text":"key: %s"}`, modelKey), `read_file {"path":"/work/pasted.txt"}`)
	r.prints("logged key: ", "holds the value of a secret").hides(modelKey)
	lacks(t, strings.Join(results, "\n"), modelKey)

	p.useModel(modeltest.Raw(t, modeltest.Stream(piece("Your key: "+modelKey[:9]), piece(modelKey[9:]), "[DONE]")))
	p.ask("--json").exits(0).prints("Your key").hides(modelKey[9:])

	p.useModel(modeltest.Raw(t, modeltest.Response{Status: http.StatusUnauthorized, Body: `{"error":{"message":"Bad key ` + modelKey + `"}}`}))
	p.ask().exits(1).notes("Bad key").hides(modelKey)

	p.neverStored(".foundry", modelKey)
}
