package workflow

import "time"

// clock counts down the time of a call's scripts.
type clock struct {
	left   time.Duration
	since  time.Time
	timer  *time.Timer
	expire func()
}

func (c *clock) start() {
	c.since, c.timer = time.Now(), time.AfterFunc(c.left, c.expire)
	if c.left <= 0 {
		c.expire() // at once, so that no effect begins in between
	}
}

// pause stops the clock until the returned function is called.
func (c *clock) pause() (resume func()) {
	c.timer.Stop()
	c.left -= time.Since(c.since)
	return c.start
}
