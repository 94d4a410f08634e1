package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"foundry/host/internal/suggest"
)

// Budget is the table [budget], or an agent's own: what a run and its subagents may spend.
type Budget struct {
	Tokens int           `toml:"tokens"`
	Cost   *float64      `toml:"cost"`
	Turns  int           `toml:"turns"`
	Time   time.Duration `toml:"time"`
}

// Or fills in what b leaves out.
func (b Budget) Or(other Budget) Budget {
	return Budget{Tokens: cmp.Or(b.Tokens, other.Tokens), Cost: cmp.Or(b.Cost, other.Cost), Turns: cmp.Or(b.Turns, other.Turns), Time: cmp.Or(b.Time, other.Time)}
}

// ParseBudget reads pairs such as "cost=0.50" and "time=10m".
func ParseBudget(pairs []string) (b Budget, err error) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		number, numberErr := strconv.ParseFloat(value, 64)
		switch keys := []string{"tokens", "cost", "turns", "time"}; {
		case !slices.Contains(keys, key):
			err = fmt.Errorf("there is no budget %.40q; %s", key, suggest.Hint(key, keys))
		case key == "time":
			b.Time, err = ParseDuration(value)
		case numberErr != nil || !isAmount(&number) || number == 0:
			err = fmt.Errorf("%s takes a number above zero and below 2^31, as in %[1]s=10", key)
		case key != "cost" && number != math.Trunc(number):
			err = fmt.Errorf("%s takes a whole number, as in %[1]s=10", key)
		case key == "cost":
			b.Cost = &number
		case key == "tokens":
			b.Tokens = int(number)
		default:
			b.Turns = int(number)
		}
		if err != nil {
			return b, err
		}
	}
	return b, nil
}

// Price is what a model charges for a million tokens, in any one currency.
type Price struct {
	Input      *float64 `toml:"input"`
	Output     *float64 `toml:"output"`
	CacheRead  *float64 `toml:"cache_read"`
	CacheWrite *float64 `toml:"cache_write"`
}

// isAmount reports whether a number, if given, can be counted with. NaN and infinity cannot.
func isAmount(n *float64) bool { return n == nil || *n >= 0 && *n < 1<<31 }

// checkSpending checks prices, fallbacks and budgets.
func (f *File) checkSpending() error {
	for name, m := range Sorted(f.Models) {
		p := m.Price
		bad := slices.ContainsFunc([]*float64{p.Input, p.Output, p.CacheRead, p.CacheWrite}, func(n *float64) bool { return !isAmount(n) })
		if bad || p != (Price{}) && (p.Input == nil || p.Output == nil) {
			return f.Errorf([]string{"models", name, "price"}, "a price needs input and output, for a million tokens and not below zero, as in { input = 3, output = 15 }")
		}
		if _, ok := f.Models[m.Fallback]; m.Fallback != "" && !ok {
			return f.Errorf([]string{"models", name, "fallback"}, "model %.80q is not under [models]; %s", m.Fallback, suggest.Hint(m.Fallback, slices.Collect(maps.Keys(f.Models))))
		}
	}
	errCost := errors.New("a cost budget is above zero; leave it out for none")
	if cost := f.Budget.Cost; cost != nil && (*cost == 0 || !isAmount(cost)) {
		return f.Errorf([]string{"budget", "cost"}, "%w", errCost)
	}
	for name, a := range Sorted(f.Agents) {
		if cost := a.Budget.Cost; cost != nil && (*cost == 0 || !isAmount(cost)) {
			return f.Errorf([]string{"agents", name, "budget", "cost"}, "%w", errCost)
		}
	}
	return nil
}
