package simnet

import (
	"net/netip"

	"github.com/pion/stun/v3"
)

// STUNFault is a way for a STUN server to misbehave.
type STUNFault uint8

// The faults. For a late answer, set a slow link to the server's Node.
const (
	STUNSilent       STUNFault = iota + 1
	STUNWrongID                // answers with another transaction ID
	STUNError                  // answers with an error
	STUNOldAttribute           // answers with MAPPED-ADDRESS only
)

// STUNServer answers binding requests.
type STUNServer struct {
	Node  *Node
	Addr  string // for transport.Config.STUN
	Fault STUNFault
}

// AddSTUN adds a STUN server on a public address of its own.
func (n *Network) AddSTUN() *STUNServer {
	const port = 3478
	node := n.AddNode()
	node.stun = true
	s := &STUNServer{Node: node, Addr: netip.AddrPortFrom(node.addr, port).String()}
	node.sockets[port] = func(from netip.AddrPort, datagram []byte) {
		if answer := s.answer(from, datagram); answer != nil {
			_ = node.Send(port, from, answer, 0) // a failed send is a lost answer
		}
	}
	return s
}

func (s *STUNServer) answer(from netip.AddrPort, datagram []byte) []byte {
	request := &stun.Message{Raw: datagram}
	if s.Fault == STUNSilent || request.Decode() != nil || request.Type != stun.BindingRequest {
		return nil
	}
	id, kind := request.TransactionID, stun.BindingSuccess
	var attribute stun.Setter = &stun.XORMappedAddress{IP: from.Addr().AsSlice(), Port: int(from.Port())}
	switch s.Fault {
	case STUNWrongID:
		id[0]++
	case STUNError:
		kind, attribute = stun.BindingError, stun.CodeServerError
	case STUNOldAttribute:
		attribute = &stun.MappedAddress{IP: from.Addr().AsSlice(), Port: int(from.Port())}
	}
	answer, err := stun.Build(stun.NewTransactionIDSetter(id), kind, attribute)
	if err != nil {
		return nil
	}
	return answer.Raw
}
