package main

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"
)

// serverLog is the log of serve and dev, on standard error.
type serverLog struct {
	*slog.Logger
	json  bool
	level slog.Level
	// scrub takes the secrets out of a text, once they are known.
	scrub func(string) string
}

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// logFlags adds the flags of a server's log.
func logFlags(cmd *cobra.Command) *serverLog {
	l := &serverLog{scrub: func(text string) string { return text }}
	cmd.Flags().Func("log-format", "write the log in this `FORMAT`: text (the default) or json", func(format string) error {
		if l.json = format == "json"; !l.json && format != "text" {
			return errors.New("the formats are text and json")
		}
		return nil
	})
	cmd.Flags().Func("log-level", "log from this `LEVEL` up: debug, info (the default), warn or error", func(name string) error {
		var known bool
		if l.level, known = logLevels[name]; !known {
			return errors.New("the levels are debug, info, warn and error")
		}
		return nil
	})
	return l
}

// during runs a server. In JSON, all that the command would write to standard error
// goes through the log, so that every line there can be parsed.
func (l *serverLog) during(c *cli, serve func() error) error {
	options := &slog.HandlerOptions{Level: l.level, ReplaceAttr: l.scrubAttr}
	if !l.json {
		l.Logger = slog.New(slog.NewTextHandler(c.stderr, options))
		return serve()
	}
	l.Logger = slog.New(slog.NewJSONHandler(c.stderr, options))
	c.stderr = logWriter(func(text string) { l.Info(text) })
	err := serve()
	c.stderr = logWriter(func(text string) { l.Error(strings.TrimPrefix(text, "foundry: ")) })
	return err
}

func (l *serverLog) scrubAttr(_ []string, a slog.Attr) slog.Attr {
	if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny {
		text := fmt.Sprint(a.Value.Any())
		if clean := l.scrub(text); clean != text {
			a.Value = slog.StringValue(clean)
		}
	}
	return a
}

// logWriter makes a record of each write.
type logWriter func(text string)

func (w logWriter) Write(data []byte) (int, error) {
	w(strings.TrimSpace(string(data)))
	return len(data), nil
}
