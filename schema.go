package tandem

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/tandem/tandem/ecs"
	"github.com/tandem/tandem/replication"
	"github.com/tandem/tandem/snapshot"
)

// Schema lists what a game replicates. Fill it in once, in any order, before the
// first session; any number of sessions can then share it. Peers compare their
// schemas as they connect.
type Schema struct {
	game string

	mutex      sync.Mutex
	components []replication.Component
	messages   []messageType
	names      []string
	err        error
	compiled   *replication.Schema
}

// NewSchema returns an empty schema. The game's name keeps its codes, profiles
// and saves apart from other games'.
func NewSchema(game string) *Schema { return &Schema{game: game} }

// Replicate registers a component. Components that are not registered stay
// local. docs/fields.md lists the kinds of field and their tags.
//
// The schema remembers an error, and [Host] and [Join] return it too.
func Replicate[T any](s *Schema, options ...TypeOption) error {
	return s.addComponent(reflect.TypeFor[T](), false, options)
}

// ReplicateResource registers a resource of the world, such as the score. The
// host writes it. A guest that lacks it is given it.
func ReplicateResource[T any](s *Schema, options ...TypeOption) error {
	return s.addComponent(reflect.TypeFor[T](), true, options)
}

func (s *Schema) addComponent(t reflect.Type, resource bool, options []TypeOption) error {
	return s.register(t, options, func(o *typeOptions, plan *snapshot.Plan) string {
		switch {
		case o.unreliable:
			return "Unreliable is for messages"
		case o.located != nil && (o.located != t || resource):
			return fmt.Sprintf("its Locate function is for the component %v", o.located)
		case t.PkgPath() == reflect.TypeFor[Spawned]().PkgPath():
			return "tandem's own components need no registration"
		case slices.ContainsFunc(s.components, func(c replication.Component) bool { return c.Plan.Type() == t }):
			return "it is registered already"
		}
		if problem := o.latencyProblem(plan, resource); problem != "" {
			return problem
		}
		s.components = append(s.components, replication.Component{
			Plan: plan, Travel: o.travel, Period: o.period, Resource: resource, Locate: o.locate, ForStandbys: o.forStandbys,
			Interpolated: o.interpolated, Predicted: o.predicted, Blend: o.blend,
		})
		return ""
	})
}

// register compiles a type and passes it to add, which may give a reason to refuse it.
func (s *Schema) register(t reflect.Type, options []TypeOption, add func(*typeOptions, *snapshot.Plan) string) (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer func() {
		if s.err == nil {
			s.err = err
		}
	}()
	o := typeOptions{Options: snapshot.Options{IsEntity: ecs.IsEntity}}
	for _, option := range options {
		option.apply(&o)
	}
	plan, err := snapshot.Compile(t, o.Options)
	if err != nil {
		return err
	}
	problem := o.problem
	switch {
	case problem != "":
	case s.compiled != nil:
		problem = "a session has used the schema already; register every type first"
	case slices.Contains(s.names, plan.Name()):
		problem = fmt.Sprintf("the name %q is taken; register each type once, or use Named", plan.Name())
	default:
		problem = add(&o, plan)
	}
	if problem != "" {
		return fmt.Errorf("%w %v: %s", ErrRegistration, t, problem)
	}
	s.names = append(s.names, plan.Name())
	return nil
}

// compile closes the schema to further types.
func (s *Schema) compile() (*replication.Schema, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err == nil && s.compiled == nil {
		var messages []replication.Message
		for _, m := range s.messages {
			messages = append(messages, m.Message)
		}
		s.compiled, s.err = replication.NewSchema(s.components, messages)
	}
	return s.compiled, s.err
}
