package sdk

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"foundry/sdk/internal/guest"
)

// Level is the severity of a log line.
type Level string

// The levels, from least to most severe.
const (
	LevelDebug = Level(guest.Debug)
	LevelInfo  = Level(guest.Info)
	LevelWarn  = Level(guest.Warn)
	LevelError = Level(guest.Error)
)

// Log writes a line to the host's log, which the model does not see: the
// message, then each pair as key=value. Outside a call it goes to standard error.
func Log(ctx context.Context, level Level, message string, keysAndValues ...any) {
	line := []byte(message)
	for i, item := range keysAndValues {
		text := fmt.Sprint(item)
		if quoted := strconv.Quote(text); text == "" || strings.ContainsAny(quoted, ` =\`) {
			text = quoted
		}
		if i%2 == 0 {
			line = append(line, ' ')
		} else {
			line = append(line, '=')
		}
		line = append(line, text...)
	}
	call, err := guest.Current(ctx)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %s\n", level, line)
		return
	}
	call.Host.Log(guest.Level(level), string(line))
}
