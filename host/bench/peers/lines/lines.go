// Package lines is a contender's side of its talk with the benchmarks.
package lines

import (
	"bufio"
	"encoding/json"
	"os"
	"sync"
)

// Serve answers each line of standard input on a goroutine of its own, until the input ends.
func Serve(answer func(message string) (string, error)) {
	var runs sync.WaitGroup
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		outcome := struct{ Message, Answer, Error string }{Message: in.Text()}
		runs.Go(func() {
			var err error
			if outcome.Answer, err = answer(outcome.Message); err != nil {
				outcome.Error = err.Error()
			}
			_ = json.NewEncoder(os.Stdout).Encode(outcome) // there is nobody else to tell
		})
	}
	runs.Wait()
}
