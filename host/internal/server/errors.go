package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"foundry/host/internal/access"
	"foundry/host/internal/event"
	"foundry/host/internal/run"
	"foundry/host/internal/store"
)

// Failure is the one shape of every error, which OpenAI's clients also understand.
type Failure struct {
	Detail FailureDetail `json:"error"`
	status int
}

// FailureDetail says what went wrong.
type FailureDetail struct {
	Code    string `json:"code" doc:"The status as a word, such as not_found."`
	Message string `json:"message"`
}

func (f *Failure) Error() string { return f.Detail.Message }

// GetStatus implements [huma.StatusError].
func (f *Failure) GetStatus() int { return f.status }

func fail(status int, format string, args ...any) *Failure {
	code := strings.ReplaceAll(strings.ToLower(http.StatusText(status)), " ", "_")
	return &Failure{Detail: FailureDetail{Code: code, Message: fmt.Sprintf(format, args...)}, status: status}
}

// notFound says the same of what is missing and of what is another owner's.
func notFound(what string) error { return fail(http.StatusNotFound, "there is no such %s", what) }

// found turns the result of a lookup into notFound where the caller may not see it.
func found(what string, c access.Caller, owner string, err error) error {
	if errors.Is(err, run.ErrNotFound) || err == nil && !c.Sees(owner) {
		return notFound(what)
	}
	return err
}

// cursorError turns the result of looking up the item that a cursor names into the list's
// error. The store would page from another owner's item, and so tell that it exists.
func cursorError(err error) error {
	if f, ok := errors.AsType[*Failure](err); ok && f.status == http.StatusNotFound {
		return run.Invalidf("the cursor is not one that this list gave, or its item is deleted; start from the first page")
	}
	return err
}

// classify gives any error its status.
func (s *Server) classify(ctx context.Context, err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	_, invalid := errors.AsType[*run.InvalidError](err)
	_, conflict := errors.AsType[*run.ConflictError](err)
	switch {
	case invalid:
		return fail(http.StatusUnprocessableEntity, "%v", err)
	case conflict:
		return fail(http.StatusConflict, "%v", err)
	case errors.Is(err, run.ErrNotFound):
		return fail(http.StatusNotFound, "%v", err)
	case errors.Is(err, run.ErrQueueFull):
		return fail(http.StatusTooManyRequests, "%v", err)
	case errors.Is(err, event.ErrGone):
		return fail(http.StatusGone, "%v", err)
	case errors.Is(err, access.ErrUnknownToken):
		return fail(http.StatusUnauthorized, "%v", err)
	case errors.Is(err, context.Canceled):
		return fail(http.StatusServiceUnavailable, "the request was cut short")
	}
	s.log(ctx).Error("a request failed", "error", err)
	if errors.Is(err, run.ErrUnavailable) {
		return fail(http.StatusServiceUnavailable, "%v; try again, with the same Idempotency-Key if the request had one", run.ErrUnavailable)
	}
	if errors.Is(err, store.ErrFull) {
		return fail(http.StatusInsufficientStorage, "the journal cannot be written, since %v; nothing was changed", store.ErrFull)
	}
	return fail(http.StatusInternalServerError, "the server failed; its log says why")
}

func (f *Failure) setHeaders(set func(name, value string)) {
	set("Content-Type", "application/json")
	switch f.status {
	case http.StatusUnauthorized:
		set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		set("Retry-After", "1")
	}
}

func (s *Server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	f := s.classify(r.Context(), err)
	f.setHeaders(w.Header().Set)
	writeJSON(w, f.status, f)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(event.Marshal(value), '\n'))
}

// reshapeError puts the library's validation errors into the one shape, without
// the values that they would echo.
func reshapeError(ctx huma.Context, _ string, value any) (any, error) {
	if model, ok := value.(*huma.ErrorModel); ok {
		var problems []string
		for _, detail := range model.Errors[:min(len(model.Errors), 5)] {
			problems = append(problems, fmt.Sprintf("%.100s: %.200s", detail.Location, detail.Message))
		}
		if len(problems) == 0 {
			problems = []string{model.Detail}
		}
		value = fail(model.Status, "%s", strings.Join(problems, "; "))
	}
	if f, ok := value.(*Failure); ok {
		f.setHeaders(ctx.SetHeader)
	}
	return value, nil
}
