package machineset

import (
	"slices"
	"sync"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The reasons of warnings, beside those of cloud errors.
const (
	reasonSpecWarning     = "SpecWarning"
	reasonCapacityUnknown = "CapacityUnknown"
)

type warning struct {
	reason, message string
}

// notifier emits each warning once for as long as it holds.
type notifier struct {
	recorder record.EventRecorder

	mu   sync.Mutex
	told map[types.NamespacedName]notices
}

type notices struct {
	uid      types.UID
	warnings []warning
}

// notify emits the warnings that are new. After a check that could not finish,
// the earlier ones may still hold, and so are kept.
func (n *notifier) notify(set *machinev1.MachineSet, warnings []warning, finished bool) {
	for _, w := range n.remember(set, warnings, finished) {
		n.recorder.Event(set, corev1.EventTypeWarning, w.reason, w.message)
	}
}

func (n *notifier) remember(set *machinev1.MachineSet, warnings []warning, finished bool) (news []warning) {
	key := client.ObjectKeyFromObject(set)
	n.mu.Lock()
	defer n.mu.Unlock()
	var old []warning
	if told := n.told[key]; told.uid == set.UID {
		old = told.warnings
	}
	for _, w := range warnings {
		if !slices.Contains(old, w) {
			news = append(news, w)
		}
	}
	if !finished {
		warnings = slices.Concat(old, news)
	}
	n.told[key] = notices{set.UID, warnings}
	return news
}

func (n *notifier) forget(key types.NamespacedName) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.told, key)
}
