package replay

import (
	"encoding/xml"
	"fmt"
	"strings"
)

// Verdict is how a test ended.
type Verdict string

// The verdicts. Broken is for a test that could not be run.
const (
	Passed  Verdict = "passed"
	Updated Verdict = "updated"
	Skipped Verdict = "skipped"
	Failed  Verdict = "failed"
	Broken  Verdict = "broken"
)

// Outcome is the result of one test.
type Outcome struct {
	// Name is the path of its file.
	Name    string  `json:"name"`
	Verdict Verdict `json:"verdict"`
	// Message is one line, and Detail any number.
	Message    string  `json:"message,omitempty"`
	Detail     string  `json:"detail,omitempty"`
	DurationMS float64 `json:"durationMs"`
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	File    string     `xml:"file,attr"`
	Time    string     `xml:"time,attr"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

// JUnit returns the report that CI systems read.
func JUnit(outcomes []Outcome) []byte {
	suite, total := junitSuite{Name: "foundry", Tests: len(outcomes)}, 0.0
	for _, o := range outcomes {
		c := junitCase{Name: o.Name, Class: suite.Name, File: o.Name, Time: fmt.Sprintf("%.3f", o.DurationMS/1000)}
		switch note := (&junitNote{o.Message, strings.TrimSpace(o.Detail)}); o.Verdict {
		case Failed:
			c.Failure, suite.Failures = note, suite.Failures+1
		case Broken:
			c.Error, suite.Errors = note, suite.Errors+1
		case Skipped:
			c.Skipped, suite.Skipped = note, suite.Skipped+1
		}
		suite.Cases, total = append(suite.Cases, c), total+o.DurationMS
	}
	suite.Time = fmt.Sprintf("%.3f", total/1000)
	report, _ := xml.MarshalIndent(struct { // plain data cannot fail
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	return append([]byte(xml.Header), append(report, '\n')...)
}
