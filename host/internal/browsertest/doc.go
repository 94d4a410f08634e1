// Package browsertest tests the inspector in Chromium, against the real binary.
// Without Chromium, or without axe-core in inspector/web/node_modules, its tests
// skip, or fail if CI is "true".
package browsertest
