// Package docs holds the manuals, and the tests that keep them true.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(path string) string {
	return strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
}

func pages() []string {
	return append(must(filepath.Glob("*.md")), "../README.md", "../CONTRIBUTING.md")
}

var (
	fenced   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan = regexp.MustCompile("`[^`]*`")
	link     = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
	// GitHub makes an anchor by dropping these from a heading.
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(page string) string { return fenced.ReplaceAllString(read(page), "") }

func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	linked := map[string]bool{}
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(page), ""), -1) {
			file, anchor, target := match[1], match[2], page
			if strings.Contains(file, "://") {
				continue
			}
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
				linked[filepath.Base(file)] = true
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(target), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
	for _, page := range must(filepath.Glob("*.md")) {
		if !linked[page] {
			t.Errorf("nothing links to %s", page)
		}
	}
}
