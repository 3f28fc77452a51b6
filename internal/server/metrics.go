package server

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics are totals only: no label holds a code, a name or an address.
type metrics struct {
	handler  http.Handler
	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
	relays   prometheus.Gauge
	relayed  prometheus.Counter
	dropped  *prometheus.CounterVec
}

func newMetrics(rooms func() float64) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "tandem_rooms", Help: "Rooms registered."}, rooms)
	return &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}),
		requests: add.NewCounterVec(prometheus.CounterOpts{
			Name: "tandem_requests_total", Help: "HTTP requests answered.",
		}, []string{"route", "status"}),
		latency: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tandem_request_seconds", Help: "Time to answer an HTTP request, waits for replies apart.",
			Buckets: prometheus.ExponentialBuckets(50e-6, 4, 8),
		}, []string{"route"}),
		relays:  add.NewGauge(prometheus.GaugeOpts{Name: "tandem_relays", Help: "TURN allocations open."}),
		relayed: add.NewCounter(prometheus.CounterOpts{Name: "tandem_relayed_bytes_total", Help: "Payload relayed, both ways."}),
		dropped: add.NewCounterVec(prometheus.CounterOpts{
			Name: "tandem_udp_refused_total", Help: "Datagrams and TURN requests refused.",
		}, []string{"reason"}),
	}
}

func (m *metrics) answered(route string, status int) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
}

func (m *metrics) refused(reason string) { m.dropped.WithLabelValues(reason).Inc() }
