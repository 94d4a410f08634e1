package browser

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
)

// maxSocketDir is the longest folder in which Chromium's socket fits a socket address.
const maxSocketDir = 54

var baseFlags = []string{
	"--remote-debugging-pipe", "--no-first-run", "--no-default-browser-check", "--disable-search-engine-choice-screen",
	"--password-store=basic", "--use-mock-keychain", "--hide-crash-restore-bubble",
	// It should say nothing to anyone by itself.
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-breakpad",
	"--disable-client-side-phishing-detection", "--disable-domain-reliability", "--disable-field-trial-config",
	"--disable-default-apps", "--disable-extensions", "--disable-component-extensions-with-background-pages",
	"--metrics-recording-only", "--no-pings", "--no-service-autorun", "--component-updater=url-source=about:blank",
	// Pages should run at full speed, seen or not, and do at once what they are told.
	"--disable-background-timer-throttling", "--disable-backgrounding-occluded-windows", "--disable-renderer-backgrounding",
	"--disable-ipc-flooding-protection", "--disable-hang-monitor", "--disable-prompt-on-repost",
	"--disable-back-forward-cache", "--disable-smooth-scrolling", "--allow-pre-commit-input", "--force-color-profile=srgb",
	"--disable-features=" + strings.Join([]string{
		"AutofillServerCommunication", "DialMediaRouteProvider", "GlobalMediaControls", "HttpsUpgrades",
		"HttpsFirstBalancedModeAutoEnable", "LensOverlay", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints",
		"PaintHolding", "Prerender2", "RenderDocument", "Translate",
		// Parts of its own window, which cost a process even where there is none.
		"InitialWebUI", "PreloadTopChromeWebUI", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "WebUIOmniboxPopup", "WebUIReloadButton",
	}, ","),
}

// process is a browser that this program started.
type process struct {
	cmd     *exec.Cmd
	exited  chan struct{}
	killAll func()
	scratch *scratch
	profile *os.File // the lock of a persistent profile
	said    string   // the end of its output, once it has been stopped
}

// launch starts a browser that is spoken to over pipes. They leave no port for
// others to take it over by, and it exits when they close, however this program ends.
func launch(config Config, proxyFlags []string) (_ *process, _ transport, err error) {
	path, err := Find(config.Path)
	if err != nil {
		return nil, nil, err
	}
	if config.Headed && runtime.GOOS == "linux" && os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" {
		return nil, nil, errors.New("a browser window needs a display, and neither DISPLAY nor WAYLAND_DISPLAY is set")
	}
	p := &process{exited: make(chan struct{})}
	if p.scratch, err = newScratch(); err != nil {
		return nil, nil, fmt.Errorf("making the browser's temporary folder: %w", err)
	}
	defer func() {
		if err != nil {
			_ = p.stop()
		}
	}()
	profile := filepath.Join(p.scratch.dir, "profile")
	if config.Profile != "" {
		if profile, err = filepath.Abs(config.Profile); err != nil {
			return nil, nil, err
		}
		if p.profile, err = claimProfile(profile); err != nil {
			return nil, nil, err
		}
	}
	if err := writePreferences(profile); err != nil {
		return nil, nil, err
	}
	// Of a flag that is given twice the last counts, so the proxy's cannot be undone by mistake.
	p.cmd = exec.Command(path, slices.Concat(flags(config), config.Args, proxyFlags, []string{"--user-data-dir=" + profile, "about:blank"})...)
	p.cmd.Env = environment(p.scratch.dir)
	link, err := p.start()
	if err != nil {
		return nil, nil, fmt.Errorf("starting %s: %w", path, err)
	}
	return p, link, nil
}

func flags(config Config) []string {
	all := append(slices.Clone(baseFlags), fmt.Sprintf("--window-size=%d,%d", viewportWidth, viewportHeight))
	if !config.Headed {
		all = append(all, "--headless", "--disable-gpu", "--hide-scrollbars", "--mute-audio",
			// Without a mouse it would tell pages that nothing can hover.
			"--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4")
	}
	if config.Profile != "" {
		all = append(all, "--restore-last-session") // keeps the cookies that have no expiry date
	}
	if os.Geteuid() == 0 {
		all = append(all, "--no-sandbox") // Chromium's sandbox does not start as root
	}
	return all
}

// environment returns what a browser needs of this program's environment, which
// leaves out its keys.
func environment(scratch string) []string {
	needed := []string{
		"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_", "TZ", "TMP", "TEMP", "XDG_", "DISPLAY", "WAYLAND_", "XAUTHORITY",
		"DBUS_", "FONTCONFIG_", "LD_LIBRARY_PATH", "CHROME_DEVEL_SANDBOX", "GTK_", "XMODIFIERS",
		"SYSTEM", "WINDIR", "APPDATA", "LOCALAPPDATA", "PROGRAM",
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		entry = strings.ToUpper(entry)
		return !slices.ContainsFunc(needed, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	env = append(env, "BREAKPAD_DUMP_LOCATION="+filepath.Join(scratch, "crashes"))
	if len(scratch) <= maxSocketDir {
		env = append(env, "TMPDIR="+scratch)
	}
	return env
}

func (p *process) logPath() string { return filepath.Join(p.scratch.dir, "output") }

func (p *process) start() (transport, error) {
	output, err := os.Create(p.logPath())
	if err != nil {
		return nil, err
	}
	defer output.Close()
	p.cmd.Stdout, p.cmd.Stderr = output, output
	theirIn, ourOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	ourIn, theirOut, err := os.Pipe()
	if err != nil {
		ourOut.Close()
		return nil, err
	}
	defer theirOut.Close()
	link := chromedp.NewPipeConn(ourIn, ourOut)

	started := make(chan error)
	go func() {
		// Linux sends the parent's death signal when the thread that forked ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		var err error
		p.killAll, err = startTree(p.cmd, theirIn, theirOut)
		if started <- err; err == nil {
			_ = p.cmd.Wait()
			p.killAll()
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		link.Close()
		return nil, err
	}
	return link, nil
}

// stop ends the browser with all its processes, and releases its folders.
func (p *process) stop() error {
	if p.killAll != nil {
		_ = p.cmd.Process.Kill()
		select {
		case <-p.exited:
		case <-time.After(actionTimeout):
		}
		output, _ := os.ReadFile(p.logPath())
		p.said = strings.TrimSpace(strings.ToValidUTF8(string(output[max(0, len(output)-1500):]), ""))
	}
	if p.profile != nil {
		p.profile.Close()
	}
	return p.scratch.remove()
}

// failure explains, after stop, why the browser went away as it started.
func (p *process) failure() error {
	hint := ""
	if strings.Contains(p.said, "sandbox") {
		hint = "; its sandbox needs user namespaces, or the system's own package of it"
	}
	return fmt.Errorf("%s exited as it started%s. It said: %q", p.cmd.Path, hint, p.said)
}
