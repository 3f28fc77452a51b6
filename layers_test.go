package tandem_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/tandem/tandem"

// layer returns a folder's row in docs/architecture.md, counted from the bottom,
// and the part of the project that it belongs to.
func layer(folder string) (row int, part string) {
	part, _, _ = strings.Cut(folder, "/")
	switch {
	case strings.HasPrefix(folder, "ecs/"):
		return 5, folder
	case part == ".":
		return 6, part
	}
	if row, ok := map[string]int{"internal": 0, "ecs": 1, "snapshot": 2, "transport": 2, "replication": 3, "recoverable": 4}[part]; ok {
		return row, part
	}
	return 7, "the top row"
}

func TestPackagesImportOnlyFromTheRowsBelow(t *testing.T) {
	files := 0
	check(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		folder := filepath.ToSlash(filepath.Dir(path))
		if folder == "internal/server" {
			folder = "cmd/tandem" // the server is that command's own
		}
		row, part := layer(folder)
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if strings.Contains(imported, "mlange-42/arche") && row < 7 && folder != "ecs/arche" {
				t.Errorf("%s imports arche", path)
			}
			if rest, ours := strings.CutPrefix(imported, module); ours {
				if below, other := layer(filepath.ToSlash(filepath.Clean("./" + rest))); below >= row && other != part {
					t.Errorf("%s imports %s", path, imported)
				}
			}
		}
		return nil
	}))
	if files < 50 {
		t.Errorf("only %d files were read", files)
	}
}
