// Package crashtest holds only tests. They run the real binary, end it in every
// rude way, and check what its runs did to servers that the tests own.
//
// FOUNDRY_TEST_KILLS sets how often TestKill kills a server, and FOUNDRY_TEST_SEED
// chooses the work and the points at which it does. With FOUNDRY_TEST_STORE=postgres the
// journals are in PostgreSQL.
package crashtest
