package roomapi

import "testing"

func TestCodesIgnoreCaseSpacesAndLookAlikes(t *testing.T) {
	for _, text := range []string{
		"K10-2VX-9FD", "k102vx9fd", " `k1o 2ux 9fd`\n", "KlO—2VX—9FD.", "KI0\u200b2VX\u00a09FD", "К1О-2VХ-9FD", "Ｋ１０２ＶＸ９ＦＤ",
	} {
		if code, ok := ParseCode(text); !ok || code != "K10-2VX-9FD" {
			t.Errorf("ParseCode(%q) = %q, %v", text, code, ok)
		}
	}
}

func TestOtherTextIsNoCode(t *testing.T) {
	for _, text := range []string{"", "K10-2VX-9F", "K10-2VX-9FDD", "K10-2VX-9F語"} {
		if code, ok := ParseCode(text); ok {
			t.Errorf("ParseCode(%q) = %q", text, code)
		}
	}
}

// A successor on another build, and a server of another version, must derive the same.
func TestTokenAndCodeAreGolden(t *testing.T) {
	token := NewToken([]byte("key"))
	if got := token.Header(); got != "Bearer a62c922b37050c6c395b79e35fee4f951ab0076e6f4d02ad492bfc788db71b1b" {
		t.Errorf("header %s", got)
	}
	if got := token.Code(); got != "Y5M-YJ3-9WT" {
		t.Errorf("code %s", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("k1o 2ux 9fd")
	f.Add(NewToken(nil).Header())
	f.Fuzz(func(t *testing.T, text string) {
		if code, ok := ParseCode(text); ok {
			if again, _ := ParseCode(string(code)); again != code {
				t.Errorf("%q reads back as %q", code, again)
			}
		}
		if token, ok := ParseToken(text); ok {
			if again, _ := ParseToken(token.Header()); again != token {
				t.Error("a token does not read back")
			}
		}
	})
}
