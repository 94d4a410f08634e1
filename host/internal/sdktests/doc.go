// Package sdktests holds every SDK to the same behaviour. testdata has one plugin in
// each language; the tests build it as a user's folder is built, and run it in a real host.
package sdktests
