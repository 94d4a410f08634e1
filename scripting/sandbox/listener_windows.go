package sandbox

import "net"

func stopListening(listener net.Listener) { listener.Close() }
