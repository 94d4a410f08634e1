// Command command is a WASI program that knows nothing of Foundry.
package main

func main() {}
