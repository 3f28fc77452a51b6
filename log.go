package tandem

import (
	"context"
	"log/slog"
)

// log records an event. Codes and messages stay out of the log.
func (s *Session[E]) log(event *Event[E]) {
	if s.logger == nil {
		return
	}
	level := slog.LevelInfo
	switch {
	case event.Err != nil:
		level = slog.LevelWarn
	case event.Kind >= EventSpawned && event.Kind <= EventDenied || event.Kind == EventMessage:
		level = slog.LevelDebug
	}
	if !s.logger.Enabled(context.Background(), level) {
		return
	}
	var attrs []slog.Attr
	if event.User != "" {
		attrs = append(attrs, slog.String("user", string(event.User)))
	}
	if event.Kind == EventState {
		attrs = append(attrs, slog.String("state", event.State.String()))
	}
	if event.Reason != 0 {
		attrs = append(attrs, slog.String("reason", event.Reason.String()))
	}
	if event.Entities != nil {
		attrs = append(attrs, slog.Int("entities", len(event.Entities)))
	}
	if event.Err != nil {
		attrs = append(attrs, slog.String("error", event.Err.Error()))
	}
	s.logger.LogAttrs(context.Background(), level, "tandem: "+event.Kind.String(), attrs...)
}
