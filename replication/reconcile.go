package replication

import (
	"slices"

	"github.com/tandem/tandem/internal/delta"
	"github.com/tandem/tandem/replication/internal/inputs"
)

// guesses is what a guest has predicted for a page of its own entities. The page
// holds the host's word, and the world the newest guess.
type guesses struct {
	// lanes holds a frame of the predicted parts for each of the latest inputs:
	// the state after it.
	lanes []uint32
	size  int
	// known is the last input that the page's values have had.
	known [rows]uint32
	// valid holds the rows that have frames, and heard those with a new known.
	valid, heard uint64
	// was is the newest frame as it stood before a replay.
	was []uint32
}

func (p *page) guesses() *guesses {
	if size := p.shape.predictedLanes; p.past.guesses == nil {
		p.past.guesses = &guesses{lanes: make([]uint32, size*inputs.Kept), size: size, was: make([]uint32, size)}
	}
	return p.past.guesses
}

func (g *guesses) after(n uint32) []uint32 { return g.lanes[int(n%inputs.Kept)*g.size:][:g.size] }

func (g *guesses) hear(row int, n uint32) { g.known[row], g.heard = n, g.heard|1<<row }

func (g *guesses) forget(bit uint64) { g.valid, g.heard = g.valid&^bit, g.heard&^bit }

// lacking returns those of some rows whose values from the host have not had the n-th input.
func (g *guesses) lacking(mask uint64, n uint32) (lack uint64) {
	for row := range each(mask) {
		if int32(g.known[row]-n) < 0 {
			lack |= 1 << row
		}
	}
	return lack
}

// foresees reports whether this peer predicts an entity.
func (e *Engine) foresees(ent *entity) bool {
	c := ent.claim
	return e.predictor != nil && len(ent.shape.predicted) > 0 && c.Owner == e.user && c.HostWrites && !c.Away
}

// stepAhead runs the newest input on a guest, and reports whether its guesses
// then differ from the host's word.
func (e *Engine) stepAhead() (differs bool) {
	pr := e.predictor
	n := pr.log.Newest()
	for _, p := range e.pages.all {
		if !p.foreseen || p.used == 0 {
			continue
		}
		g := p.guesses()
		frame, mask := g.after(n), p.used&g.valid
		copy(frame, g.after(n-1))
		for row := range each(mask) {
			e.stepOne(p.entities[row], pr.input(n), spawner{number: n, shared: true})
		}
		for _, part := range p.shape.predicted {
			for row := range each(mask) {
				if value := e.world.Get(p.entities[row].local, part.id); value != nil {
					part.Plan.Quantise(part.in(frame), row, value, 1, &e.refs)
				}
			}
			differs = differs || delta.Diff(part.in(frame), p.values.Column(part.pageColumn()))&mask != 0
		}
	}
	return differs
}

// foreseenRun is a run of predicted entities in the world.
type foreseenRun struct {
	run
	table *table
	first int // row in the table
	// active holds the rows, counted from the run's start, that take part in a step.
	active uint64
}

func (r *foreseenRun) values(part timedPart) []byte {
	return r.table.Columns[part.id][r.first*part.size:][:int(r.length)*part.size]
}

// show copies the active rows from a frame to the world.
func (r *foreseenRun) show(e *Engine, frame []uint32) {
	for _, part := range r.page.shape.predicted {
		part.Plan.Restore(r.values(part), part.in(frame), int(r.to), r.active, &e.refs)
	}
}

// reconcileGuesses ends a guest's Receive, which has left the host's word in the
// world. It replays if that shows a guess to be wrong, and puts the guesses back.
func (e *Engine) reconcileGuesses() {
	pr := e.predictor
	if pr == nil {
		return
	}
	e.withdrawSpawns()
	if e.hosting {
		return
	}
	e.findForeseenRuns()
	newest := pr.log.Newest()
	from, replay, wrong := newest, false, false
	for _, p := range e.pages.all {
		if !p.foreseen || p.used == 0 {
			continue
		}
		g := p.guesses()
		copy(g.was, g.after(newest))
		for row := range each(p.used & (g.heard | ^g.valid)) {
			if !e.confirms(p, uint8(row)) {
				from, replay, wrong = newest-max(newest-from, newest-g.known[row]), true, wrong || g.valid>>row&1 != 0
			}
		}
	}
	if wrong {
		e.counts.Corrections++
	}
	if replay {
		e.replay(from)
	}
	for i := range pr.runs {
		r := &pr.runs[i]
		r.active = r.mask()
		r.show(e, r.page.guesses().after(newest))
	}
	for _, p := range e.pages.all {
		if p.foreseen && p.used != 0 {
			g := p.guesses()
			if replay {
				e.fadeErrors(p, g.valid&p.used, g.after(newest))
			}
			g.valid, g.heard, p.past.jumped = p.used, 0, 0
		}
	}
}

func (e *Engine) findForeseenRuns() {
	pr := e.predictor
	if e.scanner.stale {
		e.scan()
	}
	pr.runs = pr.runs[:0]
	for _, t := range e.scanner.tables {
		for i := 0; len(t.shape.predicted) > 0 && e.current(t) && i < len(t.chunks); i++ {
			for _, r := range t.runs(i) {
				if r.page.foreseen {
					pr.runs = append(pr.runs, foreseenRun{run: r, table: t, first: i*rows + int(r.from)})
				}
			}
		}
	}
}

// confirms reports whether the host's word on a row is what was guessed. If not,
// it takes the guess's place.
func (e *Engine) confirms(p *page, row uint8) bool {
	pr, g := e.predictor, p.guesses()
	if g.heard>>row&1 == 0 || !pr.log.Holds(g.known[row]) {
		g.known[row] = pr.log.Newest()
	} else {
		pr.lead = pr.log.Newest() - g.known[row]
	}
	frame, same := g.after(g.known[row]), g.valid>>row&1 != 0
	for _, part := range p.shape.predicted {
		word := p.values.Column(part.pageColumn())
		same = same && sameRow(part.in(frame), row, word, row)
		copyRow(part.in(frame), row, word, row)
	}
	return same
}

// replay winds every predicted entity back to its state after an input, and runs
// the later ones again. One of which the host has said more joins in from there.
func (e *Engine) replay(from uint32) {
	pr := e.predictor
	for i := range pr.runs {
		r := &pr.runs[i]
		g := r.page.guesses()
		for row := range each(r.mask() << r.to &^ g.lacking(r.mask()<<r.to, from+1)) {
			copyRow(g.after(from), uint8(row), g.after(g.known[row]), uint8(row))
		}
		r.active = r.mask()
		r.show(e, g.after(from))
		r.active = 0
	}
	for n := from; n != pr.log.Newest(); {
		n++
		input := pr.input(n)
		for i := range pr.runs {
			r := &pr.runs[i]
			r.active |= r.page.guesses().lacking((r.mask()&^r.active)<<r.to, n) >> r.to
			for row := range each(r.active << r.to) {
				pr.step(r.page.entities[row].local, e.user, input, true)
			}
		}
		for i := range pr.runs {
			r := &pr.runs[i]
			frame := r.page.guesses().after(n)
			for _, part := range r.page.shape.predicted {
				part.Plan.Quantise(part.in(frame), int(r.to), r.values(part), r.active, &e.refs)
			}
			r.show(e, frame)
		}
	}
}

// fadeErrors keeps the rows that a replay has moved where they were drawn, to
// begin with. Those that the host has teleported snap.
func (e *Engine) fadeErrors(p *page, mask uint64, frame []uint32) {
	if len(p.shape.drawn) == 0 {
		return
	}
	g, f := p.guesses(), p.fading()
	f.rows &^= p.past.jumped
	mask &= delta.Diff(frame, g.was) &^ p.past.jumped
	for _, part := range p.shape.drawn {
		was, now := p.values.Column(part.pageColumn()), p.values.Column(part.pageColumn())
		if i := slices.IndexFunc(p.shape.predicted, func(q timedPart) bool { return q.part == part.part }); i >= 0 {
			was, now = p.shape.predicted[i].in(g.was), p.shape.predicted[i].in(frame)
		}
		var going uint64
		for row := range each(mask & f.rows) {
			if f.lasts(uint8(row), e.time.shown) {
				going |= 1 << row
			}
		}
		f.fold(part, was, going, e.time.shown)
		copyRows(part.in(f.wrong), was, mask&^going)
		copyRows(part.in(f.right), now, mask)
	}
	for row := range each(mask) {
		f.begin(uint8(row), e.time.shown)
	}
}
