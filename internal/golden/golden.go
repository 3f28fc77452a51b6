// Package golden holds formats to the examples recorded in a package's testdata.
//
// A golden file is never rewritten. The flag -record adds those that are missing,
// so the way to change a format is to raise the version in the file's name.
package golden

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

var record = flag.Bool("record", false, "write the golden files that are missing")

// Check fails the test unless got is what testdata/NAME-VERSION.golden holds.
// Pass the constant that the format itself sends or stores as its version.
func Check(t testing.TB, name string, version int, got []byte) {
	t.Helper()
	if err := compare(Path(name, version), got, *record); err != nil {
		t.Error(err)
	}
}

// Read returns a golden file. Pass the version as a literal, so that the test
// goes on opening that file when the format has moved on.
func Read(t testing.TB, name string, version int) []byte {
	t.Helper()
	data, err := os.ReadFile(Path(name, version))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Path names a golden file, for code that opens it itself.
func Path(name string, version int) string {
	return filepath.Join("testdata", fmt.Sprintf("%s-%d.golden", name, version))
}

func compare(path string, got []byte, record bool) error {
	want, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && record:
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, got, 0o644))
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s is missing; for a new version, run this test with -record", path)
	case err != nil:
		return err
	case !bytes.Equal(got, want):
		return fmt.Errorf("%s differs; if the format has changed, raise its version and run this test with -record:\n got %q\nwant %q", path, got, want)
	}
	return nil
}
