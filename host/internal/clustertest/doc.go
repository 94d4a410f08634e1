// Package clustertest holds only tests. They run the real binary as several nodes on
// one PostgreSQL, and check what its runs did to servers that the tests own.
//
// FOUNDRY_TEST_ROUNDS sets how many rounds TestTrial has, and FOUNDRY_TEST_SEED chooses
// the work and the nodes that clients turn to.
package clustertest
