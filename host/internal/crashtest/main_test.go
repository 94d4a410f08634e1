package crashtest

import (
	"testing"

	"foundry/host/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
