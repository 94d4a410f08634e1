package main

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/google/jsonschema-go/jsonschema"
)

// validator makes a schema afresh, so that a stale file fails only the check for one.
func validator(t *testing.T, generate func() ([]byte, error)) func(doc []byte) error {
	t.Helper()
	t.Chdir("../../..")
	encoded, err := generate()
	var schema jsonschema.Schema
	if err == nil {
		err = json.Unmarshal(encoded, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(doc []byte) error {
		var value any
		if err := json.Unmarshal(doc, &value); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(value)
	}
}

func example(t *testing.T, page, pattern string) string {
	t.Helper()
	text, _ := os.ReadFile(page)
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		t.Fatalf("%s has no example", page)
	}
	return string(match[1])
}

func TestSchemaOfTheABITakesTheReferenceAndRefusesFaults(t *testing.T) {
	validate := validator(t, abiSchema)
	for doc, valid := range map[string]bool{
		example(t, "docs/abi.md", "(?s)```json\\s+(\\{\\s+\"abi\".*?)```"): true,
		`{"abi":1,"later":true}`: true,
		`{"abi":2}`:              false,
		`{"abi":1,"tools":[{}]}`: false,
		`{"abi":1,"tools":[{"name":"t","readOnly":1}]}`: false,
	} {
		if err := validate([]byte(doc)); (err == nil) != valid {
			t.Errorf("%s: %v", doc, err)
		}
	}
}

func TestSchemaOfTheConfigTakesTheReferenceAndRefusesFaults(t *testing.T) {
	validate := validator(t, configSchema)
	for text, valid := range map[string]bool{
		example(t, "docs/config.md", "(?s)```toml(.*?)```"): true,
		"[retention]\nmax_age = '7d'":                       true,
		"[retention]\nmax_age = '7'":                        false,
		"[plugins.p]\nsource = 'p'\nnett = []":              false,
		"[plugins.p]\nnet = []":                             false,
		"[models.m]\nprovider = 'opnai'":                    false,
		"[limits]\nmax_turns = 0":                           false,
	} {
		var config map[string]any
		if _, err := toml.Decode(text, &config); err != nil {
			t.Fatal(err)
		}
		doc, _ := json.Marshal(config)
		if err := validate(doc); (err == nil) != valid {
			t.Errorf("%s: %v", text, err)
		}
	}
}
