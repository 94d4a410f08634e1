package plugin

import (
	"encoding/json"
	"strings"
	"testing"

	"foundry/sdk/api"
)

func TestManifestsHooksSkillsPoliciesAndSubagentsAreChecked(t *testing.T) {
	t.Parallel()
	for manifest, want := range map[string]string{
		`{"hooks":[{"name":"a"}]}`:                                                     "",
		`{"skills":[{"name":"a","instructions":"Go."}]}`:                               "",
		`{"policies":[{"name":"a"}]}`:                                                  "",
		`{"agents":[{"name":"a","subagents":["a"],"outputSchema":{"type":"object"}}]}`: "",
		`{"hooks":[{"name":"a b"}]}`:                                                   `hook name "a b" is not valid`,
		`{"policies":[{"name":"a"},{"name":"a"}]}`:                                     `policy name "a" is used twice`,
		`{"skills":[{"name":"a"}]}`:                                                    "needs instructions",
		`{"hooks":[{"name":"a"}],"skills":[{"name":"a","instructions":"Go."}]}`:        "both a hook and a skill",
		`{"agents":[{"name":"a","hooks":["b"]}]}`:                                      `names the hook "b"`,
		`{"agents":[{"name":"a","skills":["b"]}]}`:                                     `names the skill "b"`,
		`{"agents":[{"name":"a","subagents":["b"]}]}`:                                  `names the subagent "b"`,
		`{"agents":[{"name":"a","outputSchema":{"type":"array"}}]}`:                    `output schema of agent "a"`,
	} {
		var m api.Manifest
		if err := json.Unmarshal([]byte(manifest), &m); err != nil {
			t.Fatal(err)
		}
		if err := checkManifest(m); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", manifest, err, want)
		}
	}
}
