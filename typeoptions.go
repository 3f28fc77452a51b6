package tandem

import (
	"reflect"

	"github.com/tandem/tandem/replication"
	"github.com/tandem/tandem/snapshot"
)

// TypeOption adjusts how a component, resource or message travels.
type TypeOption struct{ apply func(*typeOptions) }

type typeOptions struct {
	snapshot.Options
	travel      replication.Travel
	period      int
	timed       bool
	unreliable  bool
	forStandbys bool
	locate      func([]byte) (x, y float32)
	located     reflect.Type
	problem     string

	interpolated, predicted bool
	blend                   func(value, to []byte, t float32)
	blended                 reflect.Type
}

func nilFunction(option string) TypeOption {
	return TypeOption{func(o *typeOptions) { o.problem = option + " was given a nil function" }}
}

// Named gives a type the name that peers and saves know it by. The default is
// its Go name, so use this to keep the old one when you rename a type.
func Named(name string) TypeOption {
	return TypeOption{func(o *typeOptions) { o.Name = name }}
}

// Tag gives a field the tag that it can't carry itself, being from another
// package. The path is like "X" or "Min.X", or empty for the whole type.
func Tag(path, tag string) TypeOption {
	return TypeOption{func(o *typeOptions) {
		if o.Tags == nil {
			o.Tags = map[string]string{}
		}
		o.Tags[path] = tag
	}}
}

// Codec encodes the values of type F, wherever they occur in the registered
// type. encode appends to dst, runs in every tick, and must give the same bytes
// for the same value. decode fills in a zero F from bytes that a peer chose.
func Codec[F any](encode func(dst []byte, v *F) []byte, decode func(src []byte, v *F) error) TypeOption {
	if encode == nil || decode == nil {
		return nilFunction("Codec")
	}
	return TypeOption{func(o *typeOptions) {
		if o.Codecs == nil {
			o.Codecs = map[reflect.Type]snapshot.Codec{}
		}
		o.Codecs[reflect.TypeFor[F]()] = snapshot.NewCodec(encode, decode)
	}}
}

// AtSpawnOnly sends the value with which a component was added, and no change.
func AtSpawnOnly() TypeOption { return timing(replication.Once, 1) }

// EveryChange sends the value of each tick in which it changed, reliably and in
// order. Without it, a peer may skip to the newest.
func EveryChange() TypeOption { return timing(replication.EveryChange, 1) }

// EveryNthTick sends the newest value in every n-th tick at most.
func EveryNthTick(n int) TypeOption { return timing(replication.Newest, n) }

func timing(travel replication.Travel, period int) TypeOption {
	return TypeOption{func(o *typeOptions) {
		if o.timed {
			o.problem = "choose one of AtSpawnOnly, EveryChange and EveryNthTick"
		} else if period < 1 {
			o.problem = "EveryNthTick needs a number of 1 or more"
		}
		o.travel, o.period, o.timed = travel, period, true
	}}
}

// Locate says that this component holds an entity's place on the ground, for
// [WithSight] and [WithNear].
func Locate[T any](place func(v *T) (x, y float32)) TypeOption {
	if place == nil {
		return nilFunction("Locate")
	}
	return TypeOption{func(o *typeOptions) {
		o.located = reflect.TypeFor[T]()
		o.locate = func(value []byte) (x, y float32) { return place(snapshot.Value[T](value)) }
	}}
}

// Unreliable sends a message once, in one datagram. It may be lost or overtaken,
// and never holds up another.
func Unreliable() TypeOption {
	return TypeOption{func(o *typeOptions) { o.unreliable = true }}
}
