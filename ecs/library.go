package ecs

// Library is an ECS whose worlds are of type W and whose entities are of type E.
// Each binding has one, with which package tandemtest makes its peers' worlds.
type Library[W any, E comparable] struct {
	// NewWorld returns a world as the game has it when its session opens.
	NewWorld func() *W
	// Bind is the binding's Bind.
	Bind func(world *W) Binding[E]
}
