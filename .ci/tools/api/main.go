// Api compares the library in the current folder with its listing in api/.
// Run it through .ci/api.
//
// The listing is Go without function bodies. So one text serves both a reader
// and apidiff, whose own files are binary and tied to a version of Go.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

const folder = "api"

// A listing holds the text for each package, by its file's name.
type listing map[string]string

func main() {
	log.SetFlags(0)
	renew := flag.Bool("renew", false, "write the listing, if every change is compatible")
	incompatible := flag.Bool("incompatible", false, "with -renew: write it even if programs will break")
	flag.Parse()
	if err := run(*renew, *incompatible); err != nil {
		log.Fatal(err)
	}
}

func run(renew, incompatible bool) error {
	lib, err := load()
	if err != nil {
		return err
	}
	current, err := list(lib)
	if err != nil {
		return err
	}
	// What apidiff can see and the listing leaves out would go unguarded.
	if lost, err := changes(lib, current); err != nil {
		return err
	} else if len(lost) > 0 {
		return fmt.Errorf("the listing cannot express this API; extend .ci/tools/api/list.go:\n%s", apidiff.Report{Changes: lost})
	}
	committed, err := read()
	if err != nil {
		return err
	}
	found, err := changes(lib, committed)
	if err != nil {
		return err
	}
	fmt.Print(apidiff.Report{Changes: found})
	breaks := slices.ContainsFunc(found, func(c apidiff.Change) bool { return !c.Compatible })
	switch {
	case breaks && (!renew || !incompatible):
		return errors.New("this would break programs that use tandem; keep the old names and add new ones, or see CONTRIBUTING.md")
	case renew:
		return write(committed, current)
	case !maps.Equal(committed, current):
		return errors.New("the listing in api/ is out of date; run .ci/api -renew and commit it")
	}
	fmt.Printf("The API of %d packages is as listed.\n", len(lib.public))
	return nil
}

// changes returns how the library differs from a listing.
func changes(lib *library, from listing) ([]apidiff.Change, error) {
	listed := newListed(lib, from)
	var found []apidiff.Change
	for _, file := range slices.Sorted(maps.Keys(from)) {
		path := lib.pathOf(file)
		old, err := listed.Import(path)
		if err != nil {
			return nil, err
		}
		name := strings.TrimSuffix(file, extension)
		if lib.exports[path] == "" {
			found = append(found, apidiff.Change{Message: name + ": package removed"})
			continue
		}
		now, err := lib.Import(path)
		if err != nil {
			return nil, err
		}
		for _, change := range apidiff.Changes(old, now).Changes {
			// Of an internal package, only the types that users can reach are listed.
			if !change.Compatible || !isInternal(path) {
				change.Message = name + ": " + change.Message
				found = append(found, change)
			}
		}
	}
	return slices.Compact(found), nil // apidiff repeats itself for each use of a generic type
}

func read() (listing, error) {
	files := listing{}
	root := os.DirFS(folder)
	return files, fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, extension) {
			return err
		}
		text, err := fs.ReadFile(root, name)
		files[name] = string(text)
		return err
	})
}

func write(old, files listing) error {
	for name := range old {
		if err := os.Remove(filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
