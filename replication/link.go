package replication

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication/internal/stream"
	"github.com/tandem/tandem/replication/internal/timing"
)

type pageID = stream.PageID

// The first byte of a message on the reliable channel. docs/records.md has the layouts.
const (
	frameGreeting byte = iota
	frameRecords
	frameAck
)

// The first byte of a datagram.
const (
	datagramValues byte = iota
	datagramAck
	datagramMessage
	datagramTick
	datagramInputs
)

const (
	// Records go to the wire in frames of this size, while it holds less than wireBacklog.
	frameSize   = 16 << 10
	wireBacklog = 256 << 10
	// A host that has sent no values for this long says what its tick is.
	tickInterval = time.Second
)

// link is what this peer has told another, and heard from it. It outlasts a
// connection, so a peer that returns is sent only what it missed.
type link struct {
	engine *Engine
	user   ecs.UserID // of the guest; empty on a guest's link to its host
	id     uint64
	wire   Wire // nil while the peer is away

	// greeted is set once both ends have agreed to resume the link, or to start it anew.
	greeted bool
	// introducing is set until the next Send, which tells the peer the world and sets ready.
	introducing, ready bool
	// arriving is set on the host until the guest holds the values of arriveTick.
	arriving, resumed bool
	arriveTick        stream.Tick
	closed            bool

	// out holds the records from offset acked on; written of its bytes are on the wire.
	out       bytes.Buffer
	acked     uint64
	written   int
	settleEnd uint64
	doubts    fifo[doubt]
	// in holds the start of a record; consumed is its offset, and told the last one acknowledged.
	in             bytes.Buffer
	consumed, told uint64
	conduct
	sending   dictionary
	receiving dictionary

	sender   *stream.Sender
	receiver *stream.Receiver
	emit     func([]byte)
	inbound  map[pageID]*inbound
	rebound  []*inbound
	lastSent time.Duration
	hostTick stream.Tick
	// playhead and inputs are the host's, for this guest.
	playhead timing.Playhead
	inputs   guestInputs

	allocator   uint32
	late        []*entity
	isLate      map[*entity]bool
	copies      []*viewCopy
	eyes        []point
	spareCopies []*viewCopy
	// regrouped is set until the user's new groups have taken effect.
	regrouped bool

	trust Trust
	// fed is set while the guest is a standby, and feeding while it is being told of a change in that.
	fed, feeding bool
	// awaited is set until a new host's guest has come, and held keeps its letters.
	awaited bool
	held    mailbag
	relay   relay
	outbox  outbox
	// bequeathed is set once a host has said that it has handed over.
	bequeathed bool

	// heeded is set if the tick in the peer's greeting may move the host's on.
	heeded bool
}

func (e *Engine) newLink(user ecs.UserID) *link {
	l := &link{engine: e, user: user}
	l.start()
	e.links, e.linkOf[user] = append(e.links, l), l
	return l
}

func (l *link) start() {
	e := l.engine
	limit := maxMirroredByHost
	if e.hosting {
		e.linkIDs++
		l.id, limit = e.linkIDs|1<<63, maxMirrored
	}
	l.sender, l.receiver = e.pages.source.NewSender(), stream.NewReceiver(limit)
	l.inbound, l.isLate, l.emit = map[pageID]*inbound{}, map[*entity]bool{}, l.sendValues
}

// stop lets go of everything that the link holds.
func (l *link) stop() {
	e := l.engine
	l.reportDoubts()
	l.reportOutbox()
	for len(l.copies) > 0 {
		l.dropCopy(l.copies[0].entity)
	}
	for _, in := range l.inbound {
		in.unbindAll()
	}
	e.collectCosts(l)
	l.sender.Close()
	if e.hosting {
		if l.allocator != 0 {
			delete(e.allocators, l.allocator)
		}
		return
	}
	for _, ent := range e.everyEntity() {
		if ent.spawnEnd != 0 && ent.spawnEnd <= l.acked {
			ent.unconfirmed = false
		}
		ent.spawnEnd = 0
	}
}

// restart makes the link a new one, on the same wire.
func (l *link) restart() {
	l.stop()
	*l = link{engine: l.engine, user: l.user, wire: l.wire, trust: l.trust, heeded: l.heeded, awaited: l.awaited, held: l.held}
	l.start()
}

// connect puts the link on a new wire, or on none.
func (l *link) connect(w Wire) {
	l.wire, l.greeted, l.arriving, l.written = w, false, false, 0
	l.in.Reset()
	if w != nil && !l.engine.hosting {
		l.greet()
	}
}

func (l *link) greet() {
	frame := binary.LittleEndian.AppendUint64([]byte{frameGreeting}, l.id)
	frame = binary.AppendUvarint(frame, l.consumed)
	l.wire.Write(binary.AppendUvarint(frame, uint64(l.engine.Tick())))
	l.told = l.consumed
}

// readGreeting resumes the link if both ends still hold the same one.
func (l *link) readGreeting(r *reader) error {
	e := l.engine
	id, consumed, tick := r.uint64(), r.uvarint(), stream.Tick(r.uint32())
	if r.failed || l.greeted {
		return nonsense("a bad greeting")
	}
	if id == l.id && id != 0 && (l.ready || !e.hosting) {
		if err := l.acknowledge(consumed, l.out.Len()); err != nil {
			return err
		}
		l.sender.Interrupt()
		l.resumed = true
	} else {
		l.restart()
		if l.introducing = e.hosting; !e.hosting {
			l.id = id
			e.expectWorld()
		}
	}
	l.greeted = true
	if e.hosting {
		if (e.inherited || l.heeded) && !l.resumed && tick-e.tick < maxTickLeap {
			e.leap(tick)
		}
		l.arriving, l.arriveTick = true, e.tick
		l.greet()
	} else {
		l.hostTick = tick
	}
	return nil
}

// acknowledge drops the records before an offset, of which at most limit bytes
// can have reached the peer.
func (l *link) acknowledge(offset uint64, limit int) error {
	if offset < l.acked || offset-l.acked > uint64(limit) {
		return nonsense("an ack for records that were never sent")
	}
	n := int(offset - l.acked)
	if l.out.Next(n); n > 0 {
		l.ackedAt = l.engine.now
	}
	l.acked, l.written = offset, max(l.written-n, 0)
	if l.out.Len() == 0 && l.out.Cap() > wireBacklog {
		l.out = bytes.Buffer{}
	}
	l.clearDoubts()
	l.clearOutbox()
	return nil
}

func (l *link) queuedEnd() uint64 { return l.acked + uint64(l.out.Len()) }

// queue adds a record to those that wait for the peer.
func (l *link) queue(record []byte) {
	l.engine.record = record
	if l.out.Len() <= maxQueued {
		l.out.Write(binary.AppendUvarint(l.out.AvailableBuffer(), uint64(len(record))))
		l.out.Write(record)
	}
}

// begin returns a buffer that holds the start of a record.
func (l *link) begin(kind byte) []byte { return append(l.engine.record[:0], kind) }

// flush hands this tick's records, acks and values to the wire.
func (l *link) flush() error {
	e := l.engine
	if l.out.Len() > maxQueued {
		return fmt.Errorf("%w: more than %d bytes wait for a peer that doesn't keep up; send less", ErrLimit, maxQueued)
	}
	if e.tick == e.settling {
		l.settleEnd = l.queuedEnd()
	}
	if l.wire == nil || !l.greeted {
		return nil
	}
	l.catchUp()
	l.writeRecords(wireBacklog)
	if l.told != l.consumed {
		l.told = l.consumed
		l.wire.Write(e.numberFrame(frameAck, l.consumed))
	}
	if ack := l.receiver.AppendAck(e.frame(datagramAck, nil)); len(ack) > 1 {
		e.buffer = ack
		l.wire.SendDatagram(ack)
	}
	if !e.sendsValues() {
		return nil
	}
	l.sendInputs()
	l.sender.Send(e.now, l.wire.Budget(), l.wire.MaxDatagram()-1, l.emit)
	if e.hosting && e.now-l.lastSent >= tickInterval {
		l.lastSent = e.now
		l.wire.SendDatagram(e.numberFrame(datagramTick, uint64(e.tick)))
	}
	return nil
}

// writeRecords hands records to the wire while it holds less than backlog bytes.
func (l *link) writeRecords(backlog int) {
	for l.greeted && l.written < l.out.Len() && l.wire.Backlog() < backlog {
		frame := l.out.Bytes()[l.written:min(l.written+frameSize, l.out.Len())]
		l.wire.Write(l.engine.frame(frameRecords, frame))
		l.written += len(frame)
	}
}

func (e *Engine) frame(kind byte, body []byte) []byte {
	e.buffer = append(append(e.buffer[:0], kind), body...)
	return e.buffer
}

func (e *Engine) numberFrame(kind byte, n uint64) []byte {
	e.buffer = binary.AppendUvarint(append(e.buffer[:0], kind), n)
	return e.buffer
}

func (l *link) sendValues(payload []byte) {
	l.lastSent = l.engine.now
	l.engine.counts.ValueBytes += uint64(len(payload)) + 1
	l.wire.SendDatagram(l.engine.frame(datagramValues, payload))
}

func (l *link) dropPage(p *page) {
	if l.sender.Has(p.values) {
		l.queue(l.sender.Drop(l.begin(recordDropPage), p.values))
	}
}

// readDatagrams decodes values, which waits for no record.
func (l *link) readDatagrams() error {
	e := l.engine
	defer l.noteIgnored(e.counts.Dropped)
	work := workForHost
	if l.receiver.Work = 0; e.hosting {
		work = workForGuest
	}
	for i := 0; i < maxDatagramsPerTick && l.receiver.Work < work && l.wire != nil && l.greeted; i++ {
		datagram, ok := l.wire.ReadDatagram()
		if !ok {
			break
		}
		if l.readDatagram(datagram) != nil {
			e.counts.Dropped++
		}
	}
	return nil
}

func (l *link) readDatagram(datagram []byte) error {
	r := reader{data: datagram}
	switch kind := r.byte(); {
	case r.failed:
	case kind == datagramValues:
		if err := l.receiver.Read(r.data); err != nil {
			return err
		}
		l.noteTick(l.receiver.Tick())
		return nil
	case kind == datagramAck:
		return l.sender.Ack(l.engine.now, r.data)
	case kind == datagramMessage:
		return l.readUnreliable(&r)
	case kind == datagramInputs:
		return l.readInputs(r.data)
	case kind == datagramTick:
		l.noteTick(stream.Tick(r.uint32()))
		return nil
	}
	return ErrProtocol
}

func (l *link) noteTick(tick stream.Tick) {
	if int32(tick-l.hostTick) > 0 {
		l.hostTick = tick
	}
}

// readRecords applies the records that have arrived whole.
func (l *link) readRecords() error {
	allowance := l.allowance()
	l.credit += allowance
	defer l.noteIgnored(l.engine.counts.Dropped)
	defer l.settleCredit(allowance)
	err := l.readWholeRecords()
	for err == nil && l.credit > 0 && l.wire != nil {
		frame, ok := l.wire.Read()
		if !ok {
			break
		}
		l.credit -= itemCost
		err = l.readFrame(&reader{data: frame})
	}
	return err
}

func (l *link) readFrame(r *reader) error {
	switch kind := r.byte(); {
	case r.failed:
	case kind == frameGreeting:
		return l.readGreeting(r)
	case !l.greeted:
	case kind == frameAck:
		return l.acknowledge(r.uvarint(), l.written)
	case kind == frameRecords:
		l.in.Write(r.data)
		return l.readWholeRecords()
	}
	return nonsense("an unknown frame")
}

func (l *link) readWholeRecords() error {
	for l.credit > 0 && l.wire != nil {
		size, n := binary.Uvarint(l.in.Bytes())
		if n < 0 || size > maxRecord {
			return nonsense("a record that is too long")
		}
		if n == 0 || l.in.Len() < n+int(size) {
			break
		}
		record := l.in.Next(n + int(size))
		l.consumed += uint64(len(record))
		l.credit -= len(record) + itemCost
		if err := l.readRecord(&reader{data: record[n:]}); err != nil {
			return err
		}
		l.engine.runHooks()
	}
	if l.in.Len() == 0 && l.in.Cap() > wireBacklog {
		l.in = bytes.Buffer{}
	}
	return nil
}

func nonsense(what string) error {
	return fmt.Errorf("%w: %s; check that both run the same build", ErrProtocol, what)
}
