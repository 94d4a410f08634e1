package scripting_test

import (
	"context"
	"encoding/json"
	"fmt"

	"foundry/scripting"
)

func Example() {
	price := scripting.Function{
		Name: "shop.price",
		Call: func(_ context.Context, input json.RawMessage) (json.RawMessage, error) {
			var in struct{ Item string }
			if err := json.Unmarshal(input, &in); err != nil {
				return nil, err
			}
			return json.Marshal(map[string]int{"tea": 3, "cake": 5}[in.Item])
		},
	}
	interpreter := scripting.New(scripting.Limits{})
	defer interpreter.Close()

	value, err := interpreter.Run(context.Background(), scripting.Script{
		Source:    `["tea", "cake"].map(item => shop.price({item}))`,
		Functions: []scripting.Function{price},
	})
	fmt.Println(string(value), err)
	// Output: [3,5] <nil>
}
