package snapshot

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A Description is all that two peers must agree on about a type. It can be
// written with msgpack; read a peer's with [ParseDescriptions].
type Description struct {
	Name string
	// Travel is filled in by the caller with the kind of registration and its
	// options. It is compared as text.
	Travel string
	// Fields lists the type itself and then everything in it, depth first. With none,
	// this is a setting, whose value is in Travel.
	Fields []Field
}

// A Field is one replicated part of a type.
type Field struct {
	Path  string // "Items[].Count", "Scores[key]"; "" is the whole type
	Depth int    // how many fields contain it
	Type  string // "float32", "struct", "[3]", "codec Time"
	Tag   string // in one spelling, with what it inherits
}

// Describe returns the plan's description.
func (p *Plan) Describe() Description {
	return Description{Name: p.name, Fields: p.root.describe(nil, 0)}
}

func (n *node) describe(fields []Field, depth int) []Field {
	fields = append(fields, Field{n.path, depth, n.typeText(), tag{owner: n.secret, format: n.format}.String()})
	for _, k := range n.kids {
		fields = k.describe(fields, depth+1)
	}
	return fields
}

func (n *node) typeText() string {
	bits := strconv.Itoa(8 * n.width)
	switch {
	case n.shape == shapeArray:
		return "[" + strconv.Itoa(n.length) + "]"
	case n.shape == shapeCodec:
		return "codec " + n.codecName
	case n.shape != shapeScalar:
		return [...]string{shapeStruct: "struct", shapeSlice: "slice", shapeMap: "map", shapeString: "string"}[n.shape]
	case n.kind == kindBool:
		return "bool"
	case n.kind == kindEntity:
		return "entity"
	case n.kind == kindInt:
		return "int" + bits
	case n.kind == kindUint:
		return "uint" + bits
	case n.kind == kindQuat:
		return strings.TrimSpace("quat" + bits + " " + n.parts)
	}
	return "float" + bits
}

var descriptions = sync.OnceValue(func() *Plan {
	p, err := Compile(reflect.TypeFor[[]Description](), Options{Name: "schema"})
	if err != nil {
		panic(err)
	}
	return p
})

// AppendDescriptions appends ds as msgpack.
func AppendDescriptions(dst []byte, ds []Description) ([]byte, error) {
	return descriptions().Marshal(dst, Bytes(&ds), nil)
}

// ParseDescriptions reverses [AppendDescriptions], within the limits of a blob.
func ParseDescriptions(data []byte) (ds []Description, err error) {
	err = descriptions().Unmarshal(Bytes(&ds), data, nil)
	return ds, err
}

func byName(ds []Description) []Description {
	return slices.SortedStableFunc(slices.Values(ds), func(a, b Description) int {
		if a.Name == b.Name {
			return strings.Compare(a.Travel, b.Travel)
		}
		return strings.Compare(a.Name, b.Name)
	})
}

// Fingerprint returns a hash of a schema that doesn't depend on the order of ds.
func Fingerprint(ds []Description) [16]byte {
	b := []byte{formatVersion}
	text := func(s string) { b = append(texts.append(b, len(s)), s...) }
	for _, d := range byName(ds) {
		text(d.Name)
		text(d.Travel)
		b = arrays.append(b, len(d.Fields))
		for _, f := range d.Fields {
			text(f.Path)
			b = appendInt(b, int64(f.Depth))
			text(f.Type)
			text(f.Tag)
		}
	}
	sum := sha256.Sum256(b)
	return [16]byte(sum[:])
}

// Compare returns nil if two schemas are the same, and otherwise an [ErrSchema]
// that names the first difference. where says whose there is: "on the host".
func Compare(here, there []Description, where string) error {
	if difference := compareTypes(byName(here), byName(there), where); difference != "" {
		return fmt.Errorf("%w: %s; run the same build", ErrSchema, difference)
	}
	return nil
}

func compareTypes(here, there []Description, where string) string {
	for i := range max(len(here), len(there)) {
		switch {
		case i == len(there) || i < len(here) && here[i].Name < there[i].Name:
			return fmt.Sprintf("%s is registered here but not %s", here[i].Name, where)
		case i == len(here) || here[i].Name != there[i].Name:
			return fmt.Sprintf("%s is registered %s but not here", quote(there[i].Name), where)
		case here[i].Travel != there[i].Travel && len(here[i].Fields) == 0:
			return fmt.Sprintf("%s is %s here and %s %s", here[i].Name, here[i].Travel, bare(there[i].Travel), where)
		case here[i].Travel != there[i].Travel:
			return fmt.Sprintf("%s travels as %q here and %s %s", here[i].Name, here[i].Travel, quote(there[i].Travel), where)
		}
		if difference := compareFields(here[i].Name, here[i].Fields, there[i].Fields, where); difference != "" {
			return difference
		}
	}
	return ""
}

func compareFields(name string, here, there []Field, where string) string {
	lacks := func(fields []Field, path string) bool {
		return !slices.ContainsFunc(fields, func(f Field) bool { return f.Path == path })
	}
	for i := range max(len(here), len(there)) {
		switch {
		case i < len(here) && i < len(there) && here[i] == there[i]:
			continue
		case i == len(there) || i < len(here) && lacks(there, here[i].Path):
			return fmt.Sprintf("%s exists here but not %s", fullPath(name, here[i].Path), where)
		case i == len(here) || lacks(here, there[i].Path):
			return fmt.Sprintf("%s exists %s but not here", quote(fullPath(name, there[i].Path)), where)
		}
		a, b, path := here[i], there[i], fullPath(name, here[i].Path)
		switch {
		case a.Path != b.Path || a.Depth != b.Depth:
			return fmt.Sprintf("%s comes at another place among the fields %s", path, where)
		case a.Type != b.Type:
			return fmt.Sprintf("%s is %s here and %s %s", path, a.Type, quote(b.Type), where)
		}
		return fmt.Sprintf("%s has %s %s", path, compareTags(a.Tag, b.Tag), where)
	}
	return ""
}

// compareTags says "step 0.01 here and 0.1" if one number is all that differs.
func compareTags(here, there string) string {
	a, b := strings.Split(here, ","), strings.Split(there, ",")
	for i := range min(len(a), len(b)) {
		key, mine, _ := strings.Cut(a[i], "=")
		theirs, sameKey := strings.CutPrefix(b[i], key+"=")
		// Only a number is shown bare.
		if x, err := strconv.ParseFloat(theirs, 64); sameKey && err == nil && mine != theirs {
			return fmt.Sprintf("%s %s here and %v", key, mine, x)
		}
	}
	return fmt.Sprintf("the tag %q here and %s", here, quote(there))
}

// bare is quote, but for a whole number.
func bare(s string) string {
	if n, err := strconv.Atoi(s); err == nil {
		return strconv.Itoa(n)
	}
	return quote(s)
}

// quote makes a peer's text short and safe to print.
func quote(s string) string { return fmt.Sprintf("%.100q", s) }
