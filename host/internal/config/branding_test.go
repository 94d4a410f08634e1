package config_test

import (
	"strings"
	"testing"

	"foundry/host/internal/config"
	"foundry/host/internal/testenv"
)

func TestAnAccentThatIsNotAColourIsRefusedWithItsLine(t *testing.T) {
	dir := t.TempDir()
	testenv.WriteFile(t, dir, config.FileName, "[branding]\nname = \"Desk\"\naccent = \"red\"\n")
	if _, err := config.Load(dir, ""); err == nil || !strings.Contains(err.Error(), "foundry.toml:3") {
		t.Errorf("the error is %v", err)
	}
}
