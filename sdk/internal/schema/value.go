package schema

import (
	"encoding/json"
	"reflect"

	"foundry/sdk/internal/guest"
)

// ForValue is [For] for a value of any type.
func ForValue(t reflect.Type) (json.RawMessage, error) {
	n, err := describe(t, "", nil)
	if err != nil {
		return nil, err
	}
	return guest.Marshal(n)
}
