package server

import (
	"context"
	"errors"
	"net/http"
	"path"
	"time"

	"foundry/host/internal/access"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
	"foundry/host/internal/workflow"
)

// framePatience is how long a request for a live view's next frame waits for one.
const framePatience = 10 * time.Second

// Image is a screenshot that a script took.
type Image struct {
	MIMEType string `json:"mimeType"`
	Data     []byte `json:"data"`
}

type imageInput struct {
	ByID
	Record string `path:"record" maxLength:"64" doc:"The image of an operation.completed event."`
}

type frameInput struct {
	ByID
	After int64 `query:"after" minimum:"0" doc:"The sequence of the last frame. If the page stands still for 10 s, that frame comes again."`
}

// scriptRoutes show what a browser saw, and sees. Whoever may take a hand-off may see its page.
func (s *Server) scriptRoutes() {
	handle(s, route{pattern: "GET /api/runs/{id}/images/{record}", id: "getImage", summary: "Get a screenshot that a script took", role: access.Read, owners: true},
		func(ctx context.Context, c access.Caller, in *imageInput) (Image, error) {
			if _, err := s.run(ctx, c, in.ID); err != nil {
				return Image{}, err
			}
			data, err := s.Store.RunRecord(ctx, in.ID, run.RecordImage, in.Record)
			return Image{MIMEType: http.DetectContentType(data), Data: data}, found("image", c, c.Owner, err)
		})
	handle(s, route{pattern: "GET /api/approvals/{id}/view", id: "getFrame", summary: "Get the next frame of a hand-off's page", role: access.Approve, elsewhere: s.viewNode},
		func(ctx context.Context, c access.Caller, in *frameInput) (workflow.Frame, error) {
			view, err := s.liveView(ctx, c, in.ID)
			if err != nil {
				return workflow.Frame{}, err
			}
			ctx, cancel := context.WithTimeout(ctx, framePatience)
			defer cancel()
			frame, err := view.Next(ctx, in.After)
			if err != nil {
				return frame, fail(http.StatusConflict, "%v", err)
			}
			return frame, nil
		})
	handleEmpty(s, route{pattern: "POST /api/approvals/{id}/view", id: "sendInput", summary: "Send a hand-off's page a click, a key or text, which is not journalled", role: access.Approve, elsewhere: s.viewNode},
		func(ctx context.Context, c access.Caller, in *bodyFor[object]) error {
			view, err := s.liveView(ctx, c, in.ID)
			if err != nil {
				return err
			}
			switch err := view.Send(ctx, event.Marshal(in.Body)); {
			case errors.Is(err, workflow.ErrHandedBack):
				return fail(http.StatusConflict, "%v", err)
			case err != nil:
				return run.Invalidf("%v", err)
			}
			return nil
		})
}

// viewNode finds the other node that has a hand-off's page. What is wrong with the request is left to the route.
func (s *Server) viewNode(r *http.Request) (_ store.Node, ok bool, _ error) {
	if s.Node == "" {
		return store.Node{}, false, nil
	}
	id := path.Base(path.Dir(r.URL.Path))
	approval, err := s.approval(r.Context(), callerOf(r.Context()), id)
	if err != nil || approval.Kind != run.ApproveHandOff || approval.Status != run.ApprovalPending || s.Workflows.View(approval.CallID) != nil {
		return store.Node{}, false, nil //nolint:nilerr // the route meets it again
	}
	return s.BrowserNode(r.Context(), approval.ConversationID)
}

func (s *Server) liveView(ctx context.Context, c access.Caller, approvalID string) (*workflow.View, error) {
	approval, err := s.approval(ctx, c, approvalID)
	switch {
	case err != nil:
		return nil, err
	case approval.Kind != run.ApproveHandOff:
		return nil, fail(http.StatusConflict, "the approval is not a hand-off, so it has no page")
	case approval.Status != run.ApprovalPending:
		return nil, fail(http.StatusConflict, "%v", workflow.ErrHandedBack)
	}
	if view := s.Workflows.View(approval.CallID); view != nil {
		return view, nil
	}
	if s.Node != "" {
		return nil, fail(http.StatusConflict, "the browser is on no node that is up: its node has been lost, or it is that of a command, and has a window there")
	}
	return nil, fail(http.StatusConflict, "the browser belongs to another Foundry process; use that one's inspector or window")
}
