package browser

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// referee goes after a task's own scripts. It seeds the episode, as MiniWoB's own harness
// does, and reports the page's reward before the penalty for time. The time limit stays.
const referee = `<script>{
	const {startEpisodeReal, endEpisode} = core, seed = core.QueryString.seed;
	core.startEpisodeReal = () => { Math.seedrandom(seed); startEpisodeReal(); };
	core.endEpisode = (...args) => {
		const open = core.EP_TIMER !== null;
		endEpisode(...args);
		if (!open) return;
		const report = new XMLHttpRequest();
		report.open("POST", "/reward" + location.pathname + location.search, false);
		report.send(WOB_RAW_REWARD_GLOBAL);
	};
}</script>`

// TestMiniWoB has testdata/miniwob.js play each of its tasks, with no grant to evaluate.
// An episode counts only if the first reward that its page gives is the full one.
func TestMiniWoB(t *testing.T) {
	pages := os.Getenv("FOUNDRY_TEST_MINIWOB")
	if pages == "" {
		t.Skip("this needs FOUNDRY_TEST_MINIWOB, the folder miniwob/html of the Python package miniwob")
	}
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("FOUNDRY_TEST_SEEDS"), "5"))
	if err != nil {
		t.Fatal(err)
	}
	var rewards sync.Map
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServer(http.Dir(pages)))
	mux.HandleFunc("GET /miniwob/{page}", func(w http.ResponseWriter, r *http.Request) {
		page, err := os.ReadFile(filepath.Join(pages, "miniwob", filepath.Base(r.PathValue("page"))))
		if err != nil {
			t.Error(err)
		}
		fmt.Fprint(w, string(page), referee)
	})
	mux.HandleFunc("POST /reward/miniwob/{page}", func(_ http.ResponseWriter, r *http.Request) {
		reward, _ := io.ReadAll(r.Body)
		rewards.LoadOrStore(r.PathValue("page")+r.URL.Query().Get("seed"), string(reward))
	})
	site := httptest.NewServer(mux)
	defer site.Close()

	binary, data := buildFoundry(t), t.TempDir()
	play := func(t *testing.T, value any, args ...string) {
		cmd := exec.CommandContext(t.Context(), binary, slices.Concat(
			[]string{"script", "testdata/miniwob.js", "--browser", "--data", data, "--allow-net", strings.TrimPrefix(site.URL, "http://")}, args)...)
		var progress strings.Builder
		cmd.Stderr = &progress
		output, err := cmd.Output()
		if err != nil || json.Unmarshal(output, value) != nil {
			t.Fatalf("%v\n%s%s", err, output, &progress)
		}
	}
	var tasks []string
	if play(t, &tasks); len(tasks) < 20 {
		t.Fatalf("there are only the tasks %v", tasks)
	}
	for _, task := range tasks {
		t.Run(task, func(t *testing.T) {
			var notes []string
			play(t, &notes, "--arg", "task="+task, "--arg", "site="+site.URL, "--arg", fmt.Sprint("seeds=", seeds))
			for seed := 1; seed <= seeds; seed++ {
				if reward, _ := rewards.Load(fmt.Sprint(task, ".html", seed)); reward != "1" {
					t.Errorf("seed %d has the reward %v: %s", seed, reward, notes[seed-1])
				}
			}
		})
	}
}
