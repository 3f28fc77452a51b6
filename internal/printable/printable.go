// Package printable makes a stranger's text safe to show on one line.
package printable

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns at most limit bytes of text, cut between characters. Whatever
// could move a cursor, reorder the line or hide is left out.
func Line(text string, limit int) string {
	var line strings.Builder
	for _, r := range text {
		if r == utf8.RuneError || !unicode.IsGraphic(r) {
			continue
		}
		if line.Len()+utf8.RuneLen(r) > limit {
			break
		}
		line.WriteRune(r)
	}
	return line.String()
}
