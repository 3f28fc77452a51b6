package snapshot

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const goldenSave = "testdata/save-1.golden"

func readGolden(t testing.TB) []byte {
	data, err := os.ReadFile(goldenSave)
	equal(t, err, nil)
	return data
}

func TestSaveHasItsGoldenBytesAndIsOrdinaryMsgpack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "save")
	equal(t, WriteSave(path, "my-game", []byte("the world")), nil)
	data, _ := os.ReadFile(path)
	equal(t, data, readGolden(t))
	body, err := ReadSave(goldenSave, "my-game")
	equal(t, err, nil)
	equal(t, string(body), "the world")

	var items []msgpack.RawMessage
	equal(t, msgpack.Unmarshal(data, &items), nil)
	equal(t, len(items), saveItems)
}

func TestEmptyAndLargeSavesComeBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "save")
	for _, body := range [][]byte{nil, bytes.Repeat([]byte("abc"), MaxBlob)} {
		equal(t, WriteSave(path, "", body), nil)
		got, err := ReadSave(path, "")
		equal(t, err, nil)
		equal(t, bytes.Equal(got, body), true)
	}
}

func TestBadSaveIsRefusedWithItsCause(t *testing.T) {
	good := readGolden(t)
	open := func(data []byte) error {
		body, err := openSave("slot1", "my-game", data)
		equal(t, body, nil)
		return err
	}
	for n := range good {
		refused(t, open(good[:n]), ErrSaveCut, "slot1")
	}
	flipped := func(at int, bit byte) []byte {
		data := bytes.Clone(good)
		data[at] ^= bit
		return data
	}
	for i := range 8 * len(good) {
		equal(t, open(flipped(i/8, 1<<(i%8))) != nil, true)
	}
	refused(t, open(flipped(bytes.Index(good, []byte("world")), 1)), ErrSaveCorrupt)
	refused(t, open(flipped(bytes.Index(good, []byte("my-game")), 1)), ErrSaveCorrupt)
	refused(t, open(append(bytes.Clone(good), 0)), ErrSaveCorrupt)
	refused(t, open(flipped(2+len(saveMagic), 3)), ErrSaveVersion, "format 2", "update")
	refused(t, open([]byte("tick,id,x,y\n")), ErrNotSave)

	_, err := ReadSave(goldenSave, "chess")
	refused(t, err, ErrSaveOtherGame, `"my-game"`, `"chess"`)
	_, err = ReadSave(t.TempDir(), "my-game")
	refused(t, err, ErrNotSave)
	missing := filepath.Join(t.TempDir(), "no", "save")
	_, err = ReadSave(missing, "my-game")
	refused(t, err, os.ErrNotExist)
	refused(t, WriteSave(missing, "my-game", nil), os.ErrNotExist, "folder")
}

func FuzzSave(f *testing.F) {
	f.Add(readGolden(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		end := max(len(data)-sumBytes, 0)
		mended := big.AppendUint32(append(data[:end:end], msgpcode.Uint32), checksum(data[:end]))
		for _, file := range [][]byte{data, mended} {
			if body, err := openSave("", "my-game", file); err == nil {
				equal(t, bytes.HasSuffix(data[:end], body), true)
				equal(t, bytes.Equal(file, mended), true)
			} else if strings.ContainsAny(err.Error(), "\x1b\n\r") {
				t.Fatalf("the file's text is let loose: %q", err)
			}
		}
	})
}
