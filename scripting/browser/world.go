package browser

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// frameTimeout keeps one stuck frame from hiding the rest of a page.
	frameTimeout  = 3 * time.Second
	maxFrameDepth = 8
	maxAdopted    = 3000 // nodes at a time
)

//go:embed page/*.js
var pageFiles embed.FS

// pageScript evaluates to the helpers' table of functions.
var pageScript = sync.OnceValue(func() string {
	var b strings.Builder
	b.WriteString(`(() => { "use strict";`)
	for _, name := range []string{"tree", "names", "observe", "find", "pointer", "fields"} {
		source, _ := pageFiles.ReadFile("page/" + name + ".js")
		b.Write(source)
	}
	b.WriteString("return api; })()")
	return b.String()
})

// world is the helpers in one document. It dies with that document, so nothing
// that was found through it can stand for an element of another.
type world struct {
	tab     *tab
	session string
	frame   string
	context int
	api     string // the remote object of the helpers
	owner   node   // the frame's element; zero for a main frame

	frames  map[int]string // by their elements
	adopted map[int]bool   // by backend node id
}

// node is an element.
type node struct {
	w  *world
	id int
}

// notYet is a reason why something cannot be done now, and may be soon.
type notYet string

func (e notYet) Error() string { return string(e) }

// evaluation is the browser's answer to running JavaScript.
type evaluation struct {
	Result struct {
		ObjectID            string
		Value               json.RawMessage
		DeepSerializedValue json.RawMessage
	}
	ExceptionDetails *struct {
		Text      string
		Exception struct{ Description string }
	}
}

func (e *evaluation) err() error {
	if e.ExceptionDetails == nil {
		return nil
	}
	message, _, _ := strings.Cut(e.ExceptionDetails.Exception.Description, "\n    at ")
	return fmt.Errorf("%s %s", e.ExceptionDetails.Text, message)
}

func (t *tab) mainWorld(ctx context.Context) (*world, error) {
	if locked(t.s, func() bool { return t.crashed }) {
		return nil, errCrashed
	}
	if locked(t.s, func() bool { return t.closed }) {
		return nil, errors.New("the tab has closed")
	}
	return t.world(ctx, t.session, t.target, node{})
}

func (t *tab) world(ctx context.Context, session, frame string, owner node) (*world, error) {
	if w := locked(t.s, func() *world { return t.worlds[frame] }); w != nil && w.session == session && w.owner == owner {
		return w, nil
	}
	commits := func() int { return t.commits + t.frameCommits[frame] }
	before := locked(t.s, commits)
	var created struct{ ExecutionContextID int }
	err := t.s.conn.send(session, "Page.createIsolatedWorld", object{"frameId": frame, "worldName": "foundry"}).wait(ctx, &created)
	if err != nil {
		return nil, err
	}
	w := &world{tab: t, session: session, frame: frame, context: created.ExecutionContextID, owner: owner, frames: map[int]string{}, adopted: map[int]bool{}}
	var e evaluation
	if err := w.send("Runtime.evaluate", object{"expression": pageScript(), "contextId": w.context}).wait(ctx, &e); err != nil {
		return nil, err
	}
	if err := e.err(); err != nil {
		return nil, err
	}
	w.api = e.Result.ObjectID
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	if commits() != before {
		// A context's number can come again in a new process, as the page's own.
		return nil, protocolError("the page has moved on")
	}
	t.worlds[frame] = w
	return w, nil
}

// inner returns the world inside a frame's element.
func (n node) inner(ctx context.Context) (*world, error) {
	w, t := n.w, n.w.tab
	frame, known := w.frames[n.id]
	if !known {
		handle, err := w.handle(ctx, "element", n.id)
		if err != nil {
			return nil, err
		}
		var described struct{ Node struct{ FrameID string } }
		if err := w.send("DOM.describeNode", object{"objectId": handle}).wait(ctx, &described); err != nil {
			return nil, err
		}
		frame = described.Node.FrameID
	}
	session := locked(t.s, func() string { return t.frameSessions[frame] })
	if session == "" {
		session = w.session
	}
	inner, err := t.world(ctx, session, frame, n)
	if w.frames[n.id] = frame; err != nil {
		delete(w.frames, n.id) // an element that is moved gets a new frame
	}
	return inner, err
}

// enter calls visit with the world inside a frame's element.
func (n node) enter(ctx context.Context, visit func(context.Context, *world) error) (err error) {
	depth := 0
	for at := n; at.w != nil; at = at.w.owner {
		depth++
	}
	if depth > maxFrameDepth {
		return fmt.Errorf("it is more than %d frames deep", maxFrameDepth)
	}
	ctx, cancel := context.WithTimeout(ctx, frameTimeout)
	defer cancel()
	for range 3 {
		var w *world
		if w, err = n.inner(ctx); err == nil {
			err = visit(ctx, w)
		}
		if !vanished(err) {
			break
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("it does not answer")
	}
	return err
}

func (w *world) send(method string, params object) *reply {
	return w.tab.s.conn.send(w.session, method, params)
}

// invoke sends a call of a helper. Its arguments are values, or the ids of remote objects.
func (w *world) invoke(name string, arguments []object, options object) *reply {
	params := object{"objectId": w.api, "functionDeclaration": "function(...args) { return this." + name + "(...args) }"}
	if len(arguments) > 0 {
		params["arguments"] = arguments
	}
	for key, value := range options {
		params[key] = value
	}
	return w.send("Runtime.callFunctionOn", params)
}

// start sends a call of a helper, and returns what waits for its result.
func (w *world) start(name string, args ...any) func(ctx context.Context, result any) error {
	r := w.invoke("run", []object{{"value": name}, {"value": append([]any{}, args...)}}, object{"awaitPromise": true})
	return func(ctx context.Context, result any) error {
		var e evaluation
		if err := w.check(r.wait(ctx, &e)); err != nil {
			return err
		}
		var text string
		var answer struct {
			Value   json.RawMessage
			Error   string
			Passing bool
		}
		if err := errors.Join(e.err(), json.Unmarshal(e.Result.Value, &text), json.Unmarshal([]byte(text), &answer)); err != nil {
			return fmt.Errorf("reading the page: %w", err)
		}
		switch message := w.tab.s.secrets.show(answer.Error, maxTextShown); {
		case answer.Passing:
			return notYet(message)
		case message != "":
			return errors.New(message)
		case result == nil || answer.Value == nil:
			return nil
		}
		return json.Unmarshal(answer.Value, result)
	}
}

func (w *world) call(ctx context.Context, result any, name string, args ...any) error {
	return w.start(name, args...)(ctx, result)
}

func (n node) call(ctx context.Context, result any, name string, args ...any) error {
	return n.w.call(ctx, result, name, append([]any{n.id}, args...)...)
}

// check forgets the world if err says that its document has gone.
func (w *world) check(err error) error {
	if vanished(err) {
		w.tab.s.update(func() {
			if w.tab.worlds[w.frame] == w {
				delete(w.tab.worlds, w.frame)
			}
		})
	}
	return err
}

// handle returns the remote object that a helper returns.
func (w *world) handle(ctx context.Context, name string, id int) (string, error) {
	var e evaluation
	err := w.check(w.invoke(name, []object{{"value": id}}, nil).wait(ctx, &e))
	return e.Result.ObjectID, err
}

// resolve returns the remote objects of those nodes that still exist, as arguments.
func (w *world) resolve(ctx context.Context, backendIDs []int) []object {
	var replies []*reply
	for _, id := range backendIDs {
		replies = append(replies, w.send("DOM.resolveNode", object{"backendNodeId": id, "executionContextId": w.context, "objectGroup": "resolved"}))
	}
	var objects []object
	for _, r := range replies {
		var resolved struct{ Object struct{ ObjectID string } }
		if r.wait(ctx, &resolved) == nil && resolved.Object.ObjectID != "" {
			objects = append(objects, object{"objectId": resolved.Object.ObjectID})
		}
	}
	return objects
}

var pointerEvents = []string{
	"click", "dblclick", "contextmenu", "mousedown", "mouseup", "pointerdown", "pointerup", "mouseenter", "mouseover", "dragstart", "drop",
}

// discover shows the helpers what a script cannot see: which elements listen to
// the pointer, and the closed shadow roots.
func (w *world) discover(ctx context.Context) error {
	document, err := w.pageDocument(ctx)
	if err != nil {
		return err
	}
	defer w.send("Runtime.releaseObject", object{"objectId": document})
	var found struct {
		Listeners []struct {
			Type          string
			BackendNodeID int
		}
	}
	if err := w.send("DOMDebugger.getEventListeners", object{"objectId": document, "depth": -1, "pierce": true}).wait(ctx, &found); err != nil {
		return err
	}
	var nodes []int
	for _, l := range found.Listeners {
		if slices.Contains(pointerEvents, l.Type) && !w.adopted[l.BackendNodeID] && len(nodes) < maxAdopted {
			w.adopted[l.BackendNodeID] = true
			nodes = append(nodes, l.BackendNodeID)
		}
	}
	for range maxFrameDepth {
		if len(nodes) > 0 {
			w.invoke("adopt", w.resolve(ctx, nodes), nil)
			w.send("Runtime.releaseObjectGroup", object{"objectGroup": "resolved"})
		}
		if nodes, err = w.closedRoots(ctx); len(nodes) == 0 {
			break
		}
	}
	return err
}

// pageDocument returns the document as the page's own world has it. Asking for
// listeners through the isolated world's crashes the page, some time later.
func (w *world) pageDocument(ctx context.Context) (string, error) {
	ours, err := w.handle(ctx, "document", 0)
	if err != nil {
		return "", err
	}
	var described struct{ Node struct{ BackendNodeID int } }
	describing := w.send("DOM.describeNode", object{"objectId": ours})
	w.send("Runtime.releaseObject", object{"objectId": ours})
	if err := describing.wait(ctx, &described); err != nil {
		return "", err
	}
	var resolved struct{ Object struct{ ObjectID string } }
	err = w.send("DOM.resolveNode", object{"backendNodeId": described.Node.BackendNodeID}).wait(ctx, &resolved)
	return resolved.Object.ObjectID, err
}

// closedRoots returns the backend ids of closed shadow roots that the helpers do not know yet.
func (w *world) closedRoots(ctx context.Context) (roots []int, err error) {
	var e evaluation
	deep := object{"serialization": "deep", "maxDepth": 2, "additionalParameters": object{"includeShadowTree": "all", "maxNodeDepth": 0}}
	if err := w.check(w.invoke("suspects", nil, object{"serializationOptions": deep, "objectGroup": "resolved"}).wait(ctx, &e)); err != nil {
		return nil, err
	}
	var suspects struct {
		Value []struct {
			Value struct {
				ShadowRoot struct{ Value struct{ BackendNodeID int } }
			}
		}
	}
	_ = json.Unmarshal(e.Result.DeepSerializedValue, &suspects) // an older browser gives none
	for _, suspect := range suspects.Value {
		if id := suspect.Value.ShadowRoot.Value.BackendNodeID; id != 0 && len(roots) < maxAdopted {
			roots = append(roots, id)
		}
	}
	return roots, nil
}
