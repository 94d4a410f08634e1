package browser

import (
	"encoding/json"
	"maps"
	"slices"
)

// event has the fields that are read of any event.
type event struct {
	SessionID  string
	TargetInfo targetInfo

	FrameID string
	Frame   struct{ ID, ParentID, URL, URLFragment, UnreachableURL string }
	URL     string
	// Type is of a dialog or of a request.
	Type, Message, DefaultPrompt string
	Disposition                  string
	RequestID                    string
	Response                     struct{ Status int }
	BackendNodeID                int
	Data                         json.RawMessage
	Metadata                     struct{ DeviceWidth, DeviceHeight float64 }

	raw []byte

	GUID, SuggestedFilename, State string
	ReceivedBytes, TotalBytes      float64
}

type targetInfo struct{ TargetID, Type, URL, Title, OpenerID string }

var sessionEvents = map[string]func(s *Session, from string, e *event){
	"Target.attachedToTarget":   (*Session).attached,
	"Target.detachedFromTarget": (*Session).detached,
	"Browser.downloadWillBegin": (*Session).downloadBegan,
	"Browser.downloadProgress":  (*Session).downloadProgressed,
}

var tabEvents = map[string]func(t *tab, from string, e *event){
	"Page.javascriptDialogOpening": (*tab).dialogOpened,
	"Page.frameRequestedNavigation": func(t *tab, _ string, e *event) {
		if e.FrameID == t.target && e.Disposition == "currentTab" {
			t.requested = true
		} else if e.Disposition == "newTab" || e.Disposition == "newWindow" {
			t.opening = true
		}
	},
	"Page.frameStartedLoading": func(t *tab, _ string, e *event) {
		if e.FrameID == t.target {
			t.starts++
			t.requested, t.loading, t.parsed = false, true, false
		} else {
			t.requests[e.FrameID] = true
		}
	},
	"Page.frameStoppedLoading": func(t *tab, _ string, e *event) {
		if e.FrameID == t.target {
			t.loading = false
		}
		delete(t.requests, e.FrameID)
	},
	"Page.frameDetached": func(t *tab, _ string, e *event) {
		delete(t.requests, e.FrameID)
		delete(t.worlds, e.FrameID)
		delete(t.frameCommits, e.FrameID)
	},
	"Page.frameNavigated": func(t *tab, _ string, e *event) {
		delete(t.worlds, e.Frame.ID)
		t.frameCommits[e.Frame.ID]++
		if e.Frame.ID == t.target {
			t.commits++
			t.url, t.unreachable, t.parsed, t.crashed = e.Frame.URL+e.Frame.URLFragment, e.Frame.UnreachableURL, false, false
			clear(t.requests)
			clear(t.worlds)
		}
	},
	"Page.navigatedWithinDocument": func(t *tab, _ string, e *event) {
		if e.FrameID == t.target {
			t.moves++
			t.url, t.requested = e.URL, false
		}
	},
	"Page.domContentEventFired": func(t *tab, from string, _ *event) { t.parsed = t.parsed || from == t.session },
	"Page.windowOpen":           func(t *tab, _ string, _ *event) { t.opening = true },
	"Page.fileChooserOpened":    func(t *tab, _ string, e *event) { t.chooser = e },
	"Input.dragIntercepted":     func(t *tab, _ string, e *event) { t.dragged = e.Data },
	"Page.screencastFrame":      (*tab).painted,
	"Network.requestWillBeSent": func(t *tab, _ string, e *event) {
		if e.Type == "XHR" || e.Type == "Fetch" {
			t.requests[e.RequestID] = true
		}
	},
	"Network.responseReceived": func(t *tab, _ string, e *event) {
		if e.Type == "Document" && e.FrameID == t.target {
			t.status = e.Response.Status
		}
	},
	"Network.loadingFinished": func(t *tab, _ string, e *event) { delete(t.requests, e.RequestID) },
	"Network.loadingFailed":   func(t *tab, _ string, e *event) { delete(t.requests, e.RequestID) },
	"Inspector.targetCrashed": func(t *tab, from string, _ *event) {
		if from == t.session {
			t.crashed, t.loading = true, false
		}
		t.s.conn.abandon(from, errCrashed)
	},
}

// handle applies an event. It runs on the goroutine that reads the browser's
// answers, so nothing that it calls may wait for one.
func (s *Session) handle(from, method string, params []byte) {
	onSession, onTab := sessionEvents[method], tabEvents[method]
	if onSession == nil && onTab == nil {
		return
	}
	e := event{raw: params}
	_ = json.Unmarshal(params, &e) // a field of another type is one that this event's handler does not read
	s.update(func() {
		if onSession != nil {
			onSession(s, from, &e)
		} else if t := s.targets[from]; t != nil {
			onTab(t, from, &e)
		}
	})
}

// autoAttach has each new target of some kinds wait until it has been set up, so
// that none of its dialogs or frames is missed.
func autoAttach(kinds ...string) object {
	var filter []object
	for _, kind := range kinds {
		filter = append(filter, object{"type": kind})
	}
	return object{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter}
}

func (s *Session) attached(from string, e *event) {
	var t *tab
	if from == "" {
		t = s.adopt(e.SessionID, e.TargetInfo)
	} else if e.TargetInfo.Type == "iframe" && s.targets[from] != nil {
		t = s.targets[from]
		t.frameSessions[e.TargetInfo.TargetID] = e.SessionID
		delete(t.requests, e.TargetInfo.TargetID)
	}
	if t == nil {
		s.conn.post(e.SessionID, "Runtime.runIfWaitingForDebugger", nil)
		s.conn.post(from, "Target.detachFromTarget", object{"sessionId": e.SessionID})
		return
	}
	s.targets[e.SessionID] = t
	post := func(method string, params object) { s.conn.post(e.SessionID, method, params) }
	post("Page.enable", nil)
	post("Network.enable", object{"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1})
	// A page's workers wait too, attached or not, so they are attached in order to be let go.
	post("Target.setAutoAttach", autoAttach("iframe", "worker", "worklet", "auction_worklet", "shared_storage_worklet"))
	if !s.attended {
		post("Page.setInterceptFileChooserDialog", object{"enabled": true})
	}
	if from == "" {
		post("Emulation.setFocusEmulationEnabled", object{"enabled": true})
		if !s.config.Headed {
			post("Emulation.setDeviceMetricsOverride", object{"width": viewportWidth, "height": viewportHeight, "deviceScaleFactor": 1, "mobile": false})
		}
	}
	post("Runtime.runIfWaitingForDebugger", nil)
}

func (s *Session) detached(_ string, e *event) {
	t := s.targets[e.SessionID]
	if t == nil {
		return
	}
	sessions := []string{e.SessionID}
	if e.SessionID == t.session {
		sessions = slices.AppendSeq(sessions, maps.Values(t.frameSessions))
		s.forget(t)
	}
	maps.DeleteFunc(t.frameSessions, func(_, id string) bool { return id == e.SessionID })
	for _, id := range sessions {
		delete(s.targets, id)
		s.conn.abandon(id, errDetached)
	}
}
