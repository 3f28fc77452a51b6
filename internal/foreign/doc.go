// Package foreign tests a session on a net.PacketConn that is no socket. It is
// apart from the other tests so that .ci/cross can run it under js/wasm.
package foreign
