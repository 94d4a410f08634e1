package browser

import "cmp"

const (
	maxNews      = 20 // of each kind in one result
	maxURLShown  = 2000
	maxNameShown = 120
	maxTextShown = 1000 // of a field's value or a dialog's message
)

// Result is what an operation led to. It leaves out all that did not change.
type Result struct {
	URL   string `json:"url,omitempty"`
	Title string `json:"title,omitempty"`
	// Status is that of a new page, if it is an HTTP error.
	Status int `json:"status,omitempty"`
	// Loading says that the page was still loading when the time was up.
	Loading bool `json:"loading,omitempty"`
	// Value is what a field holds, if the page reformatted what was filled in.
	Value string `json:"value,omitempty"`
	// Scroll is where scrolling led.
	Scroll *Scroll `json:"scroll,omitempty"`
	News
}

// News is what has happened since the last result. Each item is told once.
type News struct {
	// Tab is the current tab, if another was until now.
	Tab       string     `json:"tab,omitempty"`
	NewTabs   []Tab      `json:"newTabs,omitempty"`
	Dialogs   []Dialog   `json:"dialogs,omitempty"`
	Downloads []Download `json:"downloads,omitempty"`
}

// Dialog is an alert, confirm, prompt or beforeunload, which has been answered.
type Dialog struct {
	Type     string `json:"type"`
	Message  string `json:"message"`
	Accepted bool   `json:"accepted"`
}

// Answer is the reply to a confirm or a prompt. Without one they are dismissed.
type Answer struct {
	Accept bool   `json:"accept"`
	Text   string `json:"text,omitempty" jsonschema:"for a prompt"`
}

type pendingNews struct {
	switched string
	tabs     []*tab
	dialogs  []Dialog
}

func keep[T any](list []T, item T) []T {
	return append(list[max(0, len(list)+1-maxNews):], item)
}

func (s *Session) takeNews() News {
	s.mu.Lock()
	defer s.mu.Unlock()
	news := News{Tab: s.news.switched}
	for _, t := range s.news.tabs {
		if !t.closed {
			news.NewTabs = append(news.NewTabs, t.describe())
		}
	}
	for _, d := range s.news.dialogs {
		d.Message = s.secrets.show(d.Message, maxTextShown)
		news.Dialogs = append(news.Dialogs, d)
	}
	for _, d := range s.downloads {
		if d.told != d.State {
			d.told = d.State
			news.Downloads = keep(news.Downloads, s.describeDownload(d))
		}
	}
	s.news = pendingNews{}
	return news
}

// dialogOpened answers at once, since an open dialog blocks every command to its page.
func (t *tab) dialogOpened(from string, e *event) {
	s := t.s
	if s.attended {
		return
	}
	answer := Answer{Accept: e.Type == "alert" || e.Type == "beforeunload"}
	if !answer.Accept && s.answer != nil {
		answer = *s.answer
	}
	s.conn.post(from, "Page.handleJavaScriptDialog", object{"accept": answer.Accept, "promptText": cmp.Or(answer.Text, e.DefaultPrompt)})
	s.news.dialogs = keep(s.news.dialogs, Dialog{Type: e.Type, Message: e.Message, Accepted: answer.Accept})
}
