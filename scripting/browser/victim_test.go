package browser

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
)

// victimVariable makes the test binary a host that is to be killed. It names a profile.
const victimVariable = "FOUNDRY_TEST_VICTIM"

// runVictim opens a browser whose page is stuck, prints its folder, and waits.
func runVictim() {
	s, err := Open(context.Background(), Config{Profile: os.Getenv(victimVariable)})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := s.Evaluate(context.Background(), "void setTimeout(() => { for (;;); }, 1)"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.process.scratch.dir)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}
