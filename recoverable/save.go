package recoverable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/tandem/tandem/replication"
	"github.com/tandem/tandem/snapshot"
	"github.com/tandem/tandem/transport"
)

// The body of a save (see snapshot.WriteSave) is a run of msgpack values:
//
//	int  the version
//	bin  the session's public key
//	bin  the ledger, as a msgpack array of its fields
//	bin  for each record of the history, its Reclaims: 8 bytes each, big-endian
//
// and then, to its end, the world as the engine saves it.
const saveVersion = 1

// maxWrites bounds the files that wait in memory for a slow disk.
const maxWrites = 8

// savedSession is a session as read from disk.
type savedSession struct {
	path    string
	session transport.PublicKey
	ledger  ledger
	world   []byte
	key     transport.SessionKey
	keyed   bool
}

// Save takes the world and the history as they are now, and writes them to path in
// the background, with the session's key beside them. An EventSaved follows.
func (p *Party) Save(path string) error {
	return p.asHost(func(h *host) error {
		if path == "" {
			return fmt.Errorf("%w: the path is empty; give a file's name", ErrSaveFailed)
		}
		if len(p.disk.writes) >= maxWrites {
			return fmt.Errorf("%w: %d saves are still being written; wait for their events", errLimit, maxWrites)
		}
		h.noteAddrs()
		body, err := appendLedger(nil, h.key.Public(), &h.ledger)
		if err != nil {
			return err
		}
		if body, err = h.engine.Save(body); err != nil {
			return err
		}
		game, key, port := p.config.Game, h.key, p.endpoint.LocalAddr().Port()
		p.disk.start(func() Event {
			return Event{Kind: EventSaved, Path: path, Err: writeSave(path, game, body, key, port)}
		})
		return nil
	})
}

func appendLedger(dst []byte, session transport.PublicKey, l *ledger) ([]byte, error) {
	fields, err := marshal(nil, *l)
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(dst)
	e := msgpack.NewEncoder(out)
	err = errors.Join(e.EncodeInt(saveVersion), e.EncodeBytes(session[:]), e.EncodeBytes(fields))
	for _, r := range l.History {
		ids := make([]byte, 0, 8*len(r.Reclaims))
		for _, id := range r.Reclaims {
			ids = binary.BigEndian.AppendUint64(ids, uint64(id))
		}
		err = errors.Join(err, e.EncodeBytes(ids))
	}
	return out.Bytes(), err
}

// readSave reads a save of game, and the key beside it if there is one.
func readSave(path, game string) (*savedSession, error) {
	body, err := snapshot.ReadSave(path, game)
	if err != nil {
		return nil, err
	}
	save, err := parseSave(body)
	if err != nil {
		return nil, fmt.Errorf("%w: %q", err, path)
	}
	save.path = path
	var problem error
	for _, name := range []string{path + nextKeySuffix, path + keySuffix} {
		key, _, err := readKey(name)
		if err == nil && key.Public() == save.session {
			save.key, save.keyed = key, true
			return save, nil
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			problem = fmt.Errorf("%w: %s: %w; restore it, or remove it to resume with a new invite", ErrDamaged, name, err)
		}
	}
	if problem != nil {
		return nil, problem
	}
	return save, nil
}

func parseSave(body []byte) (*savedSession, error) {
	r := bytes.NewReader(body)
	d := msgpack.NewDecoder(r) // which reads no further than it must from a bytes.Reader
	version, err := d.DecodeInt()
	if err == nil && version > saveVersion {
		return nil, snapshot.ErrSaveVersion
	}
	ok := err == nil && version == saveVersion
	bin := func() []byte {
		size, err := d.DecodeBytesLen()
		if ok = ok && err == nil && size >= 0 && size <= r.Len(); !ok {
			return nil
		}
		rest := body[len(body)-r.Len():]
		r.Reset(rest[size:])
		return rest[:size]
	}

	save := &savedSession{}
	copy(save.session[:], bin())
	if save.ledger, err = unmarshal[ledger](bin()); err != nil || !save.ledger.valid() {
		return nil, snapshot.ErrSaveCorrupt
	}
	for i := range save.ledger.History {
		record := &save.ledger.History[i]
		for ids := bin(); len(ids) >= 8; ids = ids[8:] {
			record.Reclaims = append(record.Reclaims, replication.ID(binary.BigEndian.Uint64(ids)))
		}
	}
	if !ok {
		return nil, snapshot.ErrSaveCorrupt
	}
	save.world = body[len(body)-r.Len():]
	return save, nil
}

// resume takes up a saved session, in which everyone is away.
func (h *host) resume(save *savedSession) error {
	dropped, err := h.engine.Load(save.world)
	if err != nil {
		return err
	}
	h.ledger = save.ledger
	for i := range h.ledger.History {
		r := &h.ledger.History[i]
		user := &r.Entry.User
		if user.Presence == Connected {
			// They did not leave, so even what is not Recoverable waits while the seat does.
			user.Presence, user.Reason, r.AwaySince = Dropped, HostClosed, h.ledger.Clock
		}
		if r.id() != h.user {
			h.shelve(r)
		}
		if user.Presence == Dropped && r.id() != h.user {
			h.expect(r, h.config.ReconnectFor)
		}
		if r.Entry.Visits > 0 {
			h.roster.put(r.Entry)
		}
	}
	h.emit(Event{Kind: EventLoaded, Path: save.path, Dropped: dropped})
	if !save.keyed {
		h.emit(Event{Kind: EventWarning, Err: fmt.Errorf("%w: %q", ErrNoSessionKey, save.path+keySuffix)})
	}
	return nil
}
