package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"foundry/host/internal/event"
	"foundry/host/internal/ids"
	"foundry/scripting"
)

// maxShownBytes bounds an operation's input, output and error in its events.
const maxShownBytes = 2 << 10

// call is one operation of a script.
type call struct {
	*scope
	script *script
	// image is the record of the last image that it showed.
	image string
	// imageName is what an image's file is called under Out.
	imageName string
}

// intend makes an effect durable. It must come before the effect begins.
func (c *call) intend(ctx context.Context, effect string) error {
	if c.script == nil {
		return nil // a person is at the window
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	effect = clip(strings.Join(strings.Fields(c.script.scrubber.String(effect)), " "), 200)
	c.script.effects = append(c.script.effects, effect)
	return c.script.host.Intend(ctx, effect)
}

// show keeps an image, gives it to the model's next turn, and returns its record.
func (c *call) show(image []byte) (record string) {
	record, err := c.script.host.Show(image)
	if err == nil && c.Out != "" {
		err = c.save(image)
	}
	if err != nil {
		c.script.log("The screenshot could not be kept: " + err.Error())
	}
	c.image = record
	return record
}

// save writes an image under Out, with a name that no file there has.
func (c *call) save(image []byte) error {
	dir, err := c.filesDir()
	if err != nil {
		return err
	}
	extension := ".jpg"
	if strings.HasPrefix(string(image[:min(len(image), 4)]), "\x89PNG") {
		extension = ".png"
	}
	for n, name := 2, c.imageName; ; n, name = n+1, fmt.Sprintf("%s-%d", c.imageName, n) {
		file, err := os.OpenFile(filepath.Join(dir, name+extension), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		_, err = file.Write(image)
		c.script.log("Saved " + file.Name())
		return errors.Join(err, file.Close())
	}
}

// functions returns the table of some kits. An operation that is not granted says what would grant it.
func (s *script) functions(kits []*kit) []scripting.Function {
	var table []scripting.Function
	for _, k := range kits {
		for _, o := range k.operations {
			f := scripting.Function{Name: o.name, Description: o.description, InputSchema: o.schema().json}
			if !o.isGranted(s.scope) {
				refusal := fmt.Errorf("it is not granted; the user can add %s", o.remedy)
				f.Description = "Not granted."
				o.perform = func(context.Context, *call, json.RawMessage) (any, error) { return nil, refusal }
			}
			f.Call = func(ctx context.Context, input json.RawMessage) (json.RawMessage, error) {
				return s.perform(ctx, o, input, "screenshot")
			}
			table = append(table, f)
		}
	}
	return table
}

// perform runs an operation between its two events. No secret gets past it into the script.
func (s *script) perform(ctx context.Context, o operation, input json.RawMessage, imageName string) (json.RawMessage, error) {
	data := event.Operation{Origin: s.origin, OperationID: ids.New("op"), Name: o.name, Input: s.scrubber.JSON(input)}
	if len(data.Input) > maxShownBytes {
		data.Input = event.Marshal(clip(string(data.Input), maxShownBytes))
	}
	s.host.Note(event.New(event.OperationStarted, data))

	c, start, begun := &call{scope: s.scope, script: s, imageName: imageName}, time.Now(), len(s.effects)
	value, err := o.perform(ctx, c, input)
	err = cmp.Or(s.account(ctx), err)
	data.Input, data.Image, data.DurationMS = nil, c.image, event.Millis(time.Since(start))
	if err != nil {
		message := s.scrubber.String(s.scope.browserNet.note(err).Error())
		data.Error = clip(message, maxShownBytes)
		s.host.Note(event.New(event.OperationFailed, data))
		s.doubt(begun)
		return nil, errors.New(message)
	}
	output := s.scrubber.JSON(event.Marshal(value))
	data.Output = clip(string(output), maxShownBytes)
	s.host.Note(event.New(event.OperationCompleted, data))
	return output, nil
}
