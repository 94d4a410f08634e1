// Command is a WASI program, which is not a plugin.
package main

func main() {}
