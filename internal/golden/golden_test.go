package golden

import "testing"

func TestAChangedFormatPassesOnlyUnderANewVersion(t *testing.T) {
	t.Chdir(t.TempDir())
	for i, step := range []struct {
		version        int
		data           string
		record, passes bool
	}{
		{1, "old", false, false},
		{1, "old", true, true},
		{1, "new", false, false},
		{1, "new", true, false},
		{2, "new", false, false},
		{2, "new", true, true},
		{2, "new", false, true},
		{1, "old", false, true},
	} {
		if err := compare(Path("format", step.version), []byte(step.data), step.record); (err == nil) != step.passes {
			t.Errorf("step %d, %+v: %v", i, step, err)
		}
	}
}
