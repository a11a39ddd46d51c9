package observe

import (
	"sync"
	"time"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// shortageLasts is how long a pool avoids a profile that had no capacity.
const shortageLasts = 5 * time.Minute

// shortages remembers until when each profile is scarce in each zone. It only
// saves time, so losing it in a restart is harmless.
type shortages struct {
	mu    sync.Mutex
	until map[offering]time.Time
}

type offering struct{ zone, profile string }

// notice counts from a server's creation, so that a failed one that is kept
// does not renew its shortage each time it is seen.
func (s *shortages) notice(servers []cloud.Server) {
	for _, server := range servers {
		if server.State != cloud.Failed || !server.OutOfCapacity() {
			continue
		}
		s.mu.Lock()
		if s.until == nil {
			s.until = map[offering]time.Time{}
		}
		key, until := offering{server.Zone, server.Profile}, server.CreatedAt.Add(shortageLasts)
		if until.After(s.until[key]) {
			s.until[key] = until
		}
		s.mu.Unlock()
	}
}

func (s *shortages) in(zone string, now time.Time) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var scarce []string
	for key, until := range s.until {
		if key.zone == zone && now.Before(until) {
			scarce = append(scarce, key.profile)
		}
	}
	return scarce
}
