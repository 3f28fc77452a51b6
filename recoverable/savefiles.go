package recoverable

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tandem/tandem/internal/atomicfile"
	"github.com/tandem/tandem/recoverable/internal/envelope"
	"github.com/tandem/tandem/snapshot"
	"github.com/tandem/tandem/transport"
)

// The session's key lies beside a save, so that the save can be passed on without
// the power to pose as its host. The body is a transport.SessionKey, and from
// version 2 the host's local port: 2 bytes, big-endian.
var (
	keyFormat      = envelope.Format{Kind: "tandem session key", Version: 2}
	firstKeyFormat = envelope.Format{Kind: keyFormat.Kind, Version: 1}
)

const (
	keySuffix = ".key"
	// A new key waits under this name until its save is in place, so that whichever
	// save a crash leaves has its key.
	nextKeySuffix = ".key.next"
)

func keyFile(key transport.SessionKey, port uint16) ([]byte, error) {
	secret, err := key.MarshalBinary()
	return keyFormat.Wrap(binary.BigEndian.AppendUint16(secret, port)), err
}

func readKey(path string) (key transport.SessionKey, port uint16, err error) {
	file, err := readSmall(path)
	if err != nil {
		return key, 0, err
	}
	return parseKey(file)
}

func parseKey(file []byte) (key transport.SessionKey, port uint16, err error) {
	secret, err := keyFormat.Open(file)
	if end := len(secret) - 2; end >= 0 {
		secret, port = secret[:end], binary.BigEndian.Uint16(secret[end:])
	} else if errors.Is(err, envelope.ErrVersion) {
		secret, err = firstKeyFormat.Open(file)
	}
	if err == nil && key.UnmarshalBinary(secret) != nil {
		err = envelope.ErrChecksum
	}
	return key, port, err
}

// SavedPort returns the local port of the host that wrote a save, or zero. Its guests
// look for it there, so the endpoint that resumes the save should bind it if it is free.
func SavedPort(path string) uint16 {
	_, port, _ := readKey(path + keySuffix) // Host reports what is wrong
	return port
}

func startsAsKey(head []byte) bool {
	_, err := keyFormat.Open(head)
	return !errors.Is(err, envelope.ErrKind)
}

// mayReplace refuses a path at which something else lies than a file of some kind.
func mayReplace(path, kind string, startsAsOne func([]byte) bool) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return cannotWrite(path, err)
	}
	if info.Mode().IsRegular() {
		head, err := readSmall(path)
		if err != nil {
			return cannotWrite(path, err)
		}
		if startsAsOne(head) {
			return nil
		}
	}
	return fmt.Errorf("%w: %q is not a %s, so it is left as it is; choose another name", ErrSaveFailed, path, kind)
}

func cannotWrite(path string, err error) error {
	if step, ok := errors.AsType[*fs.PathError](err); ok {
		err = step.Err
	} else if errors.Is(err, snapshot.ErrTooLarge) {
		return errors.Join(ErrSaveFailed, err)
	}
	advice := "check that the folder can be written, and the free space"
	if errors.Is(err, fs.ErrNotExist) {
		advice = fmt.Sprintf("make the folder %q first", filepath.Dir(path))
	}
	return fmt.Errorf("%w %q: %w; %s", ErrSaveFailed, path, err, advice)
}

func writeSave(path, game string, body []byte, key transport.SessionKey, port uint16) error {
	next := path + nextKeySuffix
	if err := cmp.Or(
		mayReplace(path, "save", snapshot.StartsAsSave),
		mayReplace(path+keySuffix, "save's key", startsAsKey),
		mayReplace(next, "save's key", startsAsKey),
	); err != nil {
		return err
	}
	_, absent := os.Stat(next)
	file, err := keyFile(key, port)
	if err == nil {
		err = atomicfile.Write(next, file)
	}
	if err == nil {
		err = snapshot.WriteSave(path, game, body)
	}
	if err == nil {
		err = atomicfile.Rename(next, path+keySuffix)
	} else if absent != nil { // one that a crash left may be the previous save's only key
		_ = os.Remove(next)
	}
	if err != nil {
		return cannotWrite(path, err)
	}
	return nil
}
