package tandem_test

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// constants type-checks a folder's constants and named types, and nothing else.
type constants map[string]*types.Package

func (c constants) Import(path string) (*types.Package, error) {
	if c[path] != nil {
		return c[path], nil
	}
	files := token.NewFileSet()
	var parsed []*ast.File
	add := func(name string, source []byte) {
		if file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution); err == nil {
			file.Decls = slices.DeleteFunc(file.Decls, func(d ast.Decl) bool { _, ok := d.(*ast.FuncDecl); return ok })
			parsed = append(parsed, file)
		}
	}
	if path == "time" {
		add("time.go", []byte("package time; const Second = 1e9"))
	} else if folder, ours := strings.CutPrefix(path, module+"/"); ours {
		names, _ := filepath.Glob(folder + "/*.go")
		for _, name := range names {
			if source, err := os.ReadFile(name); err == nil && !strings.HasSuffix(name, "_test.go") {
				add(name, source)
			}
		}
	}
	config := types.Config{Importer: c, Error: func(error) {}} // what is left out causes errors
	c[path], _ = config.Check(path, files, parsed, nil)
	return c[path], nil
}

func TestTheManualGivesEachLimitAsItsConstantHasIt(t *testing.T) {
	page, err := os.ReadFile("docs/limits.md")
	check(t, err)
	row := regexp.MustCompile("(?m)^\\|[^|]+\\| ([\\d,]*\\d) ?(\\w*)[^|]*\\|[^|]+\\| `([\\w/]+)\\.(\\w+)` \\|$")
	units := map[string]int64{"": 1, "bytes": 1, "levels": 1, "KiB": 1 << 10, "MiB": 1 << 20, "s": int64(time.Second)}
	rows, source := row.FindAllStringSubmatch(string(page), -1), constants{}
	for _, cells := range rows {
		number, err := strconv.ParseInt(strings.ReplaceAll(cells[1], ",", ""), 10, 64)
		check(t, err)
		folder, _ := source.Import(module + "/" + cells[3])
		limit, ok := folder.Scope().Lookup(cells[4]).(*types.Const)
		if !ok {
			t.Errorf("%s has no constant %s", cells[3], cells[4])
		} else if value, _ := constant.Int64Val(constant.ToInt(limit.Val())); value != number*units[cells[2]] {
			t.Errorf("%s is %d, and the manual says %s %s", cells[4], value, cells[1], cells[2])
		}
	}
	equal(t, "rows that were checked", len(rows), len(regexp.MustCompile("(?m)`[a-z/]+\\.\\w+` \\|$").FindAll(page, -1)))
}
