package search

import (
	"flag"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func TestMain(m *testing.M) {
	// These are defaults: rapid's own flags and variables override them.
	defaults := map[string]string{"seed": "1", "checks": "100", "nofailfile": "true"}
	if raceDetector {
		defaults["checks"] = "5"
	}
	for name, value := range defaults {
		if _, set := os.LookupEnv("RAPID_" + strings.ToUpper(name)); !set {
			must(0, flag.Set("rapid."+name, value))
		}
	}
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	// The heap is tiny and churns, so the default pace would mostly collect.
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}
