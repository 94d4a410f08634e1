// Package longtest holds only tests. They drive the real binary through long, costly
// and delegated work: compaction, budgets, subagents, hooks, skills, policies and
// structured output.
package longtest
