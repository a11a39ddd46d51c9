package search

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

// maxMachines keeps the moves of a sequence on a few Machines.
const maxMachines = 4

// A move draws its choices, and returns its effect. The two are apart so that a
// trap can set the effect off in the middle of a reconcile.
type move func(*rapid.T, *world) func()

func moves() map[string]move {
	return map[string]move{
		"wait":               func(*rapid.T, *world) func() { return func() {} },
		"reconcile":          reconcileMove,
		"stale read":         staleReadMove,
		"slow watch":         slowWatchMove,
		"restart":            func(_ *rapid.T, w *world) func() { return w.process.crash },
		"trap a call":        trapMove,
		"race a call":        raceMove,
		"cloud fault":        cloudFaultMove,
		"swap credentials":   credentialsMove,
		"create a Machine":   createMove,
		"meddle":             meddleMove,
		"meddle once more":   meddleMove,
		"remove pool member": memberMove,
	}
}

func drawLife(t *rapid.T, w *world) *life {
	lives := w.everyLife()
	return lives[len(lives)-1-rapid.IntRange(0, maxMachines-1).Draw(t, "machine")%len(lives)]
}

// forAWhile ends a fault after a time, or when all faults stop.
func (w *world) forAWhile(lasts time.Duration, undo func()) {
	once := sync.OnceFunc(undo)
	w.repairs = append(w.repairs, once)
	w.after(lasts, once)
}

func drawSpan(t *rapid.T) time.Duration {
	return pick(t, "span", 3*time.Second, 20*time.Second, 90*time.Second, 6*time.Minute)
}

func reconcileMove(t *rapid.T, w *world) func() {
	l := drawLife(t, w)
	return func() { w.process.resync(l.latest()) }
}

func staleReadMove(t *rapid.T, w *world) func() {
	l, back := drawLife(t, w), rapid.IntRange(1, 12).Draw(t, "versions back")
	return func() {
		l.rewind = back
		w.process.resync(l.latest())
	}
}

func slowWatchMove(t *rapid.T, w *world) func() {
	lag, span := pick(t, "watch lag", 100*time.Millisecond, 5*time.Second, 35*time.Second), drawSpan(t)
	return func() {
		w.note("watch events are %s late for %s", lag, span)
		w.watchLag, w.disturbedAt = lag, time.Now()
		w.forAWhile(span, func() { w.watchLag = promptWatch })
	}
}

func drawTrap(t *rapid.T) *trap {
	return &trap{
		point:   point{skip: rapid.IntRange(0, 6).Draw(t, "skip")},
		anyCall: rapid.Bool().Draw(t, "any call"),
		stall:   pick(t, "stall", 0, 0, 2*time.Second, 20*time.Second),
	}
}

func trapMove(t *rapid.T, w *world) func() {
	next := drawTrap(t)
	next.mishap = pick(t, "mishap", loseReply, stopAfter, stopBefore, loseReplyAndStop, loseRequest)
	return func() { w.trap = next }
}

func raceMove(t *rapid.T, w *world) func() {
	next := drawTrap(t)
	next.meanwhile = meddleMove(t, w)
	return func() { w.trap = next }
}

func cloudFaultMove(t *rapid.T, w *world) func() {
	fault := pick(t, "fault",
		simulator.Fault{Status: http.StatusInternalServerError}, simulator.Fault{Status: http.StatusServiceUnavailable},
		simulator.Fault{Status: http.StatusTooManyRequests, RetryAfter: 5 * time.Second}, simulator.Fault{Status: http.StatusForbidden},
		simulator.Fault{Status: http.StatusGatewayTimeout, Apply: true}, simulator.Fault{Apply: true},
		simulator.Fault{Hang: true}, simulator.Fault{Hang: true, Apply: true}, simulator.Fault{Delay: 25 * time.Second})
	fault.Method = pick(t, "method", "", http.MethodGet, http.MethodPost, http.MethodDelete)
	fault.Fraction = pick(t, "fraction", 0, 0.3)
	span := drawSpan(t)
	return func() {
		w.note("for %s, the cloud has the fault %+v", span, fault)
		w.forAWhile(span, w.cloud.Inject(fault))
	}
}

func credentialsMove(t *rapid.T, w *world) func() {
	how, span := pick(t, "credentials", "rotated", "revoked", "removed", "rejected", "another account's"), drawSpan(t)
	return func() {
		w.note("for %s, the credentials are %s", span, how)
		switch how {
		case "rotated":
			w.useKey(w.cloud.AddAPIKey("", ""))
		case "revoked":
			w.cloud.RevokeTokens("")
		case "removed":
			_ = w.api.delete(objectKey{"Secret", credentialsSecret}, nil) // It may be removed already.
		case "rejected":
			w.useKey("no-such-key")
		default:
			w.wrongAccount = true
			w.useKey(w.cloud.AddAccount(simulator.Account{}).APIKey)
		}
		w.forAWhile(span, func() {
			w.note("the credentials are restored")
			w.useKey(w.infra.APIKey)
		})
	}
}

func createMove(t *rapid.T, w *world) func() {
	traits := drawTraits(t)
	return func() {
		if len(w.api.objects.ofKind("Machine")) < maxMachines {
			w.addMachine(traits...)
		}
	}
}

func memberMove(t *rapid.T, w *world) func() {
	l, pool := drawLife(t, w), pick(t, "pool", w.infra.Pools...)
	return func() {
		for _, server := range w.serversOf(l) {
			for _, member := range w.cloud.Members(pool.ID) {
				if member.Address == server.Address && w.cloud.RemoveMember(pool.ID, member.ID) {
					w.note("%s is removed from pool %s by hand", member.Address, pool.Name)
				}
			}
		}
	}
}

// meddleMove is what a person does to one Machine, or to its instance.
func meddleMove(t *rapid.T, w *world) func() {
	l := drawLife(t, w)
	switch what := pick(t, "meddling", "console", "join", "delete", "deadline", "attempt", "spec", "copy", "promote"); what {
	case "console":
		action := pick(t, "console", "rename", "delete", "stop", "start", "fail")
		return func() { w.useConsole(l, action) }
	case "join":
		return func() { lateNode(w, l) }
	case "delete":
		return func() { w.deleteMachine(l) }
	case "deadline":
		value := pick(t, "deadline", "", "off", "soon", "4m")
		return func() { w.annotate(l, v1.JoinDeadlineAnnotation, value) }
	case "attempt":
		value := pick(t, "attempt", "", "{garbled")
		return func() { w.annotate(l, v1.ReplacementAnnotation, value) }
	case "spec":
		return specMove(t, w, l)
	case "copy":
		return func() {
			if len(w.api.objects.ofKind("Machine")) < maxMachines && w.api.machine(l.name) != nil {
				w.copyMachine(l)
			}
		}
	default:
		return func() { promote(w, l) }
	}
}

func specMove(t *rapid.T, w *world, l *life) func() {
	field, pools, span := pick(t, "field", "tags", "pools", "vpc", "resource group", "region"), pick(t, "pools", 0, 1, 3), drawSpan(t)
	return func() {
		w.editSpec(l, "its "+field, func(spec *providerSpec) {
			switch field {
			case "tags":
				spec.Tags = []v1.TagSpecs{{Name: "edit", Value: fmt.Sprint(w.api.version)}}
			case "pools":
				spec.LoadBalancerPoolMembers = w.poolEntries(pools)
			case "vpc":
				spec.VPC, l.doom = "no-such-vpc", "its spec was spoilt"
			case "resource group":
				spec.ResourceGroup, l.doom = "no-such-group", "its spec was spoilt"
			default:
				spec.Region, l.doom = "not a region", "its spec was spoilt"
			}
		})
		w.forAWhile(span, func() { w.mendSpecs() })
	}
}

// mendSpecs mends every Machine, since a copy inherits a spoilt spec.
func (w *world) mendSpecs() {
	for _, l := range w.everyLife() {
		if l.specEdited {
			w.editSpec(l, "its spec is mended", func(spec *providerSpec) {
				spec.VPC, spec.ResourceGroup, spec.Region = w.infra.VPC.Name, w.infra.ResourceGroup.Name, w.infra.Region
			})
		}
	}
}

// useConsole acts on a Machine's instance once its id is on record. Before
// that, its name is all that ties it to the Machine.
func (w *world) useConsole(l *life, action string) {
	servers := w.serversOf(l)
	if len(servers) == 0 || ptr.Deref(statusOf(l.latest()).InstanceID, "") != servers[0].ID {
		return
	}
	// Freeing the name under a repeated create call lets it make a second instance.
	if l.launches > w.endingOf(l).Launched && time.Since(l.launchedAt) < 2*time.Minute {
		return
	}
	server := servers[0]
	var err error
	switch action {
	case "rename":
		err = w.cloud.RenameServer(server.ID, fmt.Sprintf("renamed-%d", len(w.journal)))
	case "delete":
		w.servers[server.ID].deletedByHand = true
		l.doom, err = "its instance was deleted", w.cloud.DeleteServer(server.ID)
	case "stop":
		err = w.cloud.StopServer(server.ID)
	case "start":
		w.servers[server.ID].revivedAt, err = time.Now(), w.cloud.StartServer(server.ID)
	default:
		if server.Status != simulator.Deleting {
			l.doom, err = "its instance failed", w.cloud.FailServer(server.ID, "cannot_start_compute")
		}
	}
	w.note("in the console: %s %s (error: %v)", action, server.ID, err)
}
