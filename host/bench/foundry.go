package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var token = rand.Text()

// project writes a foundry.toml in a new folder, and returns the folder. The config
// ends in the plugin's table, and then has more.
func (l *lab) project(more string) (string, error) {
	dir, err := os.MkdirTemp(l.scratch, "project")
	if err != nil {
		return "", err
	}
	config := fmt.Sprintf("[models.default]\nprovider = \"openai\"\nmodel = \"bench\"\nbase_url = %q\n\n[plugins.adder]\nsource = %q\n%s\n", l.model.url, l.program("adder.wasm"), more)
	return dir, os.WriteFile(filepath.Join(dir, "foundry.toml"), []byte(config), 0o600)
}

func (l *lab) foundry(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := l.command(ctx, dir, l.program("foundry"), args...)
	if l.profile != "" {
		cmd.Env = append(cmd.Env, "BENCH_PROFILE="+filepath.Join(l.profile, args[0]))
	}
	return cmd
}

// server is foundry serve or foundry dev, and a client of it.
type server struct {
	*process
	dir, addr string
	client    *http.Client
}

// serve starts a server in a new project.
func (l *lab) serve(ctx context.Context, config string) (*server, error) {
	dir, err := l.project(config)
	if err != nil {
		return nil, err
	}
	return listen(l.foundry(ctx, dir, "serve"))
}

func listen(cmd *exec.Cmd) (*server, error) {
	cmd.Args = append(cmd.Args, "--json", "--addr", "127.0.0.1:0")
	p, err := start(cmd)
	if err != nil {
		return nil, err
	}
	var announced struct{ Addr string }
	line, err := p.line()
	if err == nil {
		err = json.Unmarshal([]byte(line), &announced)
	}
	if err != nil {
		p.stop()
		return nil, err
	}
	return &server{p, cmd.Dir, announced.Addr, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}}, nil
}

func (s *server) stop() {
	s.client.CloseIdleConnections()
	s.process.stop()
}

// send gets a path, or posts a body to it, and returns the body of a success.
func (s *server) send(ctx context.Context, path string, body any) (io.ReadCloser, error) {
	method, content := http.MethodGet, []byte(nil)
	if body != nil {
		var err error
		if content, err = json.Marshal(body); err != nil {
			return nil, err
		}
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://"+s.addr+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.client.Do(req)
	if err != nil {
		return nil, fmt.Errorf("%w; the server's log ends: %s", err, s.stderr)
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body) // the status is the error
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, text)
	}
	return resp.Body, nil
}

// request is send for a reply in JSON.
func request[T any](ctx context.Context, s *server, path string, body any) (reply T, err error) {
	content, err := s.send(ctx, path, body)
	if err != nil {
		return reply, err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err != nil {
		return reply, err
	}
	return reply, json.Unmarshal(data, &reply)
}

type storedRun struct{ ID, Status, Output, Error string }

// output waits for a run to complete.
func (s *server) output(ctx context.Context, id string) (string, error) {
	var r storedRun
	err := until(ctx, func() (over bool, err error) {
		r, err = request[storedRun](ctx, s, "/api/runs/"+id, nil)
		return r.Status == "completed" || r.Status == "failed" || r.Status == "cancelled", err
	})
	if err == nil && r.Status != "completed" {
		err = fmt.Errorf("run %s is %s: %s", id, r.Status, r.Error)
	}
	return r.Output, err
}

func chat(message string, stream bool) any {
	return map[string]any{"model": "adder", "stream": stream, "messages": []map[string]string{{"role": "user", "content": message}}}
}

// fill has the server do so many jobs.
func (s *server) fill(ctx context.Context, runs, calls int) error {
	_, err := together(ctx, times(runs), func(ctx context.Context) error { return perform(ctx, s, calls) })
	return err
}

// ask runs the agent through the OpenAI-compatible route, and gathers the streamed answer.
func (s *server) ask(ctx context.Context, message string) (string, error) {
	body, err := s.send(ctx, "/v1/chat/completions", chat(message, true))
	if err != nil {
		return "", err
	}
	defer body.Close()
	var answer strings.Builder
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok || string(data) == "[DONE]" {
			continue
		}
		var chunk struct {
			Choices []struct{ Delta struct{ Content string } }
			Error   any
		}
		if err := json.Unmarshal(data, &chunk); err != nil || chunk.Error != nil {
			return "", fmt.Errorf("the stream has %s", data)
		}
		for _, choice := range chunk.Choices {
			answer.WriteString(choice.Delta.Content)
		}
	}
	return answer.String(), lines.Err()
}
