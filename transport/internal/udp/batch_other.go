//go:build !linux

package udp

// serveBatched returns nil, since this system has no batch calls.
func serveBatched(*plain, bool, func(func()), Receiver) Socket { return nil }
