package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
)

const extension = ".txt"

// A library is the packages as the compiler sees them now.
type library struct {
	types.Importer
	module  string
	public  []string          // import paths
	exports map[string]string // the compiler's export file, by import path
}

// load compiles the packages that .ci/library names.
func load() (*library, error) {
	patterns, err := os.ReadFile(".ci/library")
	if err != nil {
		return nil, err
	}
	const format = "{{.ImportPath}}\t{{.Export}}\t{{if not .DepOnly}}{{.Module.Path}}{{end}}"
	cmd := exec.Command("go", append([]string{"list", "-export", "-deps", "-f", format}, strings.Fields(string(patterns))...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	lib := &library{exports: map[string]string{}}
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		path, export, module := fields[0], fields[1], fields[2]
		lib.exports[path] = export
		if module != "" && !isInternal(path) {
			lib.module, lib.public = module, append(lib.public, path)
		}
	}
	lib.Importer = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(lib.exports[path])
	})
	return lib, nil
}

func isInternal(path string) bool { return strings.Contains(path+"/", "/internal/") }

func (lib *library) owns(path string) bool { return strings.HasPrefix(path+"/", lib.module+"/") }

// fileOf names a package's file in the listing, and pathOf undoes that.
func (lib *library) fileOf(importPath string) string {
	if importPath == lib.module {
		return path.Base(lib.module) + extension
	}
	return strings.TrimPrefix(importPath, lib.module+"/") + extension
}

func (lib *library) pathOf(file string) string {
	if file == lib.fileOf(lib.module) {
		return lib.module
	}
	return lib.module + "/" + strings.TrimSuffix(file, extension)
}

// listed imports our packages as a listing has them, and others as they are.
type listed struct {
	lib     *library
	files   listing
	checked map[string]*types.Package
}

func newListed(lib *library, files listing) *listed {
	return &listed{lib, files, map[string]*types.Package{}}
}

func (l *listed) Import(path string) (*types.Package, error) {
	if !l.lib.owns(path) {
		return l.lib.Import(path)
	}
	if pkg := l.checked[path]; pkg != nil {
		return pkg, nil
	}
	name, positions := l.lib.fileOf(path), token.NewFileSet()
	file, err := parser.ParseFile(positions, folder+"/"+name, l.files[name], parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var faults []error
	config := types.Config{Importer: l, IgnoreFuncBodies: true, Error: func(err error) {
		if !strings.HasSuffix(err.Error(), "missing function body") {
			faults = append(faults, err)
		}
	}}
	l.checked[path], _ = config.Check(path, positions, []*ast.File{file}, nil) // its error is among the faults
	return l.checked[path], errors.Join(faults...)
}
