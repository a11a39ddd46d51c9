package search

import (
	"time"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// overlapLeaders starts a second controller while the first still believes that
// it leads, as after a pause that outlasted its lease.
func (w *world) overlapLeaders(span time.Duration) {
	if deposed := w.process; deposed.ctx.Err() == nil {
		w.note("for %s, there are two leaders", span)
		w.startProcess()
		w.forAWhile(span, deposed.kill)
	}
}

// hibernate stops the controller and every instance together, and later starts them all.
func (w *world) hibernate(span time.Duration) {
	if w.process.ctx.Err() != nil {
		return
	}
	w.note("for %s, the cluster hibernates", span)
	for _, p := range w.processes {
		p.kill()
	}
	var stopped []simulator.Server
	for _, server := range w.existing() {
		if w.servers[server.ID].owner != nil && w.cloud.StopServer(server.ID) == nil {
			stopped = append(stopped, server)
		}
	}
	w.forAWhile(span, func() {
		for _, server := range stopped {
			_ = w.cloud.StartServer(server.ID) // Somebody may have started or deleted it.
		}
		// The controller needs a running Node, so it never sees that the instances were stopped.
		w.after(20*time.Second, func() {
			w.disturbedAt = time.Now()
			w.startProcess()
		})
		w.activeAt = time.Now().Add(20 * time.Second)
	})
}
