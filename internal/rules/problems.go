package rules

import (
	"errors"
	"fmt"
	"strings"

	"foundry/sdk/api"
)

const maxProblems = 10

// problems gathers what is wrong with the parts of a write, so that one more try can put it all right.
type problems struct {
	code     api.Code
	messages []string
}

func (p *problems) addf(format string, args ...any) {
	p.messages = append(p.messages, fmt.Sprintf(format, args...))
}

func (p *problems) add(subject string, err error) {
	if refusal, ok := errors.AsType[*api.Error](err); ok && len(p.messages) == 0 {
		p.code = refusal.Code
	}
	if err != nil {
		p.addf("%s: %v", subject, err)
	}
}

func (p *problems) full() bool { return len(p.messages) >= maxProblems }

func (p *problems) err() error {
	if len(p.messages) == 0 {
		return nil
	}
	if p.code == "" {
		p.code = api.CodeInvalid
	}
	return refuse(p.code, "nothing was changed; put this right, and send the whole update again:\n- %s", strings.Join(p.messages, "\n- "))
}
