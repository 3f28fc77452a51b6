package printable

import "testing"

func TestLineKeepsOnlyWhatShows(t *testing.T) {
	for text, want := range map[string]string{
		"Zoë's game":            "Zoë's game",
		"\x1b[2Ja\r\nb":         "[2Jab",
		"a\u202eb\u2028c\xffd":  "abcd",
		"0123456789abcdeé long": "0123456789abcde",
	} {
		if got := Line(text, 16); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}
