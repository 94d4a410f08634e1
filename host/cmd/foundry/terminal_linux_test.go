package main_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"foundry/host/internal/model/modeltest"
)

// The keys, as a terminal sends them.
const (
	enter, backspace, left, up = "\r", "\x7f", "\x1b[D", "\x1b[A"
	ctrlA, ctrlC, ctrlD        = "\x01", "\x03", "\x04"
	pasteStart, pasteEnd       = "\x1b[200~", "\x1b[201~"
	// reading is written once the terminal is raw, just before each prompt.
	reading = "\x1b[?2004h"
)

// console is foundry on a pseudo-terminal of its own.
type console struct {
	*output
	proc   *process
	master *os.File
}

func (p *project) onTerminal(args ...string) *console {
	p.t.Helper()
	must := func(err error) {
		p.t.Helper()
		if err != nil {
			p.t.Fatal(err)
		}
	}
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	p.t.Cleanup(func() { master.Close() })
	fd := int(master.Fd())
	must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 400}))
	n, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer tty.Close()

	cmd := p.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	c := &console{output: newOutput(p.t), proc: launch(p.t, cmd), master: master}
	go func() {
		_, _ = io.Copy(c.output, master) // it ends with an error when the process does
		c.end()
	}()
	return c
}

func (c *console) press(keys string) {
	c.t.Helper()
	if _, err := c.master.WriteString(keys); err != nil {
		c.t.Fatal(err)
	}
}

// answer waits for the next prompt, and types at it.
func (c *console) answer(prompt, keys string) {
	c.t.Helper()
	c.await(reading)
	c.await(prompt)
	c.press(keys)
}

// exits waits for the end, checks that the terminal is as it was found, and returns all that it showed.
func (c *console) exits(status int) result {
	c.t.Helper()
	r := c.proc.wait()
	c.grown.L.Lock()
	for !c.ended {
		c.grown.Wait()
	}
	c.grown.L.Unlock()
	r.stdout = c.String()
	const cooked = unix.ECHO | unix.ICANON | unix.ISIG
	if mode, err := unix.IoctlGetTermios(int(c.master.Fd()), unix.TCGETS); err != nil || mode.Lflag&cooked != cooked {
		c.t.Errorf("the terminal is left raw (%v) by %s", err, r)
	}
	return r.exits(status)
}

func TestChatEditsLinesRecallsThemAndTakesAPasteAsOneMessage(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(says("Noted."))
	c := p.onTerminal("run", "kit.wasm")

	for _, keys := range []string{
		"wrld!" + backspace + left + left + left + "o" + ctrlA + "héllo " + enter,
		up + " again" + enter,
		pasteStart + "one\r\rthree" + pasteEnd + enter,
		pasteStart + "if x {\r\treturn\r}\r" + pasteEnd + enter,
		"Review: " + pasteStart + "a\r\nb" + pasteEnd + enter,
		"discarded" + ctrlC + "kept" + enter,
		pasteStart + "all\rdiscarded" + pasteEnd + ctrlC + "also kept" + enter,
		"odd \xff\uFFFDbytes" + enter,
	} {
		c.answer("> ", keys)
		c.await("Noted.")
	}
	c.answer("> ", enter)
	c.answer("> ", ctrlD)

	c.exits(0).prints("--conversation " + p.runs()[0].ConversationID)
	equal(t, "messages", texts(lastRequest(t, server), "user"), []string{
		"héllo world", "héllo world again", "one\n\nthree", "if x {\n\treturn\n}", "Review: a\nb", "kept", "also kept", "odd bytes",
	})
}

func TestChatTakesAPastedLineOfAnyLength(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(says("Noted."))
	long := strings.Repeat("word ", 2000) + "end"
	c := p.onTerminal("run", "kit.wasm")

	c.answer("> ", pasteStart+long+pasteEnd+enter)
	c.answer("> ", "/exit"+enter)

	c.exits(0)
	equal(t, "length of the message", len(texts(lastRequest(t, server), "user")[0]), len(long))
}

func TestCtrlCAtAnEmptyPromptLeavesTheChat(t *testing.T) {
	t.Parallel()
	c := newProject(t).install("kit").onTerminal("run", "kit.wasm")

	c.answer("> ", ctrlC)

	c.exits(130).prints(offlineNotice)
}

func TestAnswerStreamsAndCtrlCStopsOnlyTheTurn(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(modeltest.Turn{Text: "The beginning, and no end. ", Hang: true}, calls("spin"), says("Still here."))
	c := p.onTerminal("run", "kit.wasm")

	for _, shown := range []string{"The beginning", "→ spin"} {
		c.answer("> ", "Go"+enter)
		c.await(shown)
		c.press(ctrlC)
		c.await("Stopped.")
	}
	c.answer("> ", "Hello?"+enter)
	c.answer("> ", ctrlD)

	equal(t, "copies of the answer", strings.Count(c.exits(0).stdout, "Still here."), 1)
	equal(t, "cancelled runs", len(p.runs("--status", "cancelled")), 2)
}

func TestChatOutlivesAFailedTurn(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.useModel(modeltest.Raw(t,
		modeltest.Response{Status: http.StatusBadRequest, Body: `{"error":{"message":"Not today"}}`},
		modeltest.Stream(`{"choices":[{"delta":{"content":"Today."},"finish_reason":"stop"}]}`)))
	c := p.onTerminal("run", "kit.wasm")

	c.answer("> ", "First"+enter)
	c.answer("> ", "Second"+enter)
	c.answer("> ", ctrlD)

	c.exits(0).prints("Not today", "Today.")
}

func TestApprovalPromptShowsTheInputAndTakesYesNoOrAlways(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	server := p.script(calls(payAnn, payBob, payAnn, payBob), says("Paid."))
	c := p.onTerminal("run", "kit.wasm", "-p", "Go.")

	c.await(`"to": "Ann"`)
	c.answer("Allow?", enter)
	c.answer("Allow?", "y"+enter)
	c.await(`"to": "Bob"`)
	c.answer("Allow?", "No"+enter)
	c.answer("why", "Not Bob."+enter)
	c.answer("Allow?", "a"+enter)

	c.exits(0).prints("Paid.")
	results := texts(lastRequest(t, server), "tool")
	contains(t, results[1], "denied", "Not Bob.")
	equal(t, "payments", []string{results[0], results[2], results[3]}, []string{"payment 1 went to Ann", "payment 2 went to Ann", "payment 3 went to Bob"})
}

func TestCtrlCAtAnApprovalCancelsTheRun(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(calls(payAnn))
	c := p.onTerminal("run", "kit.wasm", "-p", "Go.")

	c.answer("Allow?", ctrlC)

	c.exits(130).hides("payment 1")
	equal(t, "status", p.runs()[0].Status, "cancelled")
}

func TestKeysTypedBeforeAnApprovalDoNotAnswerIt(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	typed := make(chan struct{})
	p.useModel(modeltest.Func(t, func(req modeltest.Request) modeltest.Turn {
		if len(texts(req, "tool")) > 0 {
			return says("Over.")
		}
		select {
		case <-typed:
		case <-t.Context().Done():
		}
		return calls(payAnn)
	}))
	c := p.onTerminal("run", "kit.wasm", "-p", "Go.")
	c.press("yes" + enter)
	c.await("yes")
	close(typed)

	c.answer("Allow?", "n"+enter)
	c.answer("why", enter)

	c.exits(0).hides("payment 1")
}

func TestTerminalOffersWhatAPluginAsksForAndGrantsItOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("files")
	p.write("docs/a.txt", "alpha")
	args := []string{"call", "files.wasm", "read", `{"path":"a.txt"}`}

	c := p.onTerminal(args...)
	c.await("asks for")
	c.await("Its reason:")
	c.answer("Grant it?", "y"+enter)
	c.answer("Which folder?", "nowhere"+enter)
	c.answer("Which folder?", "docs"+enter)
	c.await("asks for write")
	c.answer("Grant it?", "n"+enter)
	c.exits(0).prints("is not a folder", "Next time, add --allow-", "alpha")

	c = p.onTerminal(args...)
	c.answer("Grant it?", enter)
	c.answer("Grant it?", enter)
	c.exits(1).hides("alpha")

	c = p.onTerminal(args...)
	c.answer("Grant it?", ctrlC)
	c.exits(130)

	p.onTerminal(append(args, "--allow-read", "docs")...).exits(0).prints("alpha").hides("Grant it?")
}

func TestEscapeSequencesNeverReachATerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t).install("kit")
	p.script(hostileTurns()...)
	c := p.onTerminal("run", "kit.wasm", "-p", "Go.")

	c.answer("Allow?", "y"+enter)

	c.exits(0).prints(`before\u001b]0;title`).hides(obeyed...)
}
