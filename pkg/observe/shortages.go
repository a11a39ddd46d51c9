package observe

import (
	"cmp"
	"sync"
	"time"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
)

// shortageLasts is how long a pool avoids a profile that had no capacity.
const shortageLasts = 5 * time.Minute

// shortages remembers until when each offering is scarce. It only saves time,
// so losing it in a restart is harmless.
type shortages struct {
	mu    sync.Mutex
	until map[offering]time.Time
}

// offering is capacity that runs out as one. What is set aside for an account
// does not run out with the zone's, and spot capacity runs out sooner.
type offering struct {
	zone, profile     string
	host, reservation string
	spot              bool
}

func offeringOf(spec *v1.IBMCloudMachineProviderSpec, zone, profile string) offering {
	o := offering{zone: zone, profile: profile, host: cmp.Or(spec.DedicatedHost, spec.DedicatedHostGroup), spot: spec.MarketType == v1.MarketSpot}
	if profile == spec.Profile {
		o.reservation = spec.Reservation
	}
	return o
}

// notice counts from a server's creation, so that a failed one that is kept
// does not renew its shortage each time it is seen.
func (s *shortages) notice(spec *v1.IBMCloudMachineProviderSpec, servers []cloud.Server) {
	for _, server := range servers {
		if server.State != cloud.Failed || !server.OutOfCapacity() {
			continue
		}
		s.mu.Lock()
		if s.until == nil {
			s.until = map[offering]time.Time{}
		}
		key, until := offeringOf(spec, server.Zone, server.Profile), server.CreatedAt.Add(shortageLasts)
		if until.After(s.until[key]) {
			s.until[key] = until
		}
		s.mu.Unlock()
	}
}

// of returns the profiles that are scarce where a spec would take them from.
func (s *shortages) of(spec *v1.IBMCloudMachineProviderSpec, now time.Time) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var scarce []string
	for key, until := range s.until {
		if key == offeringOf(spec, spec.Zone, key.profile) && now.Before(until) {
			scarce = append(scarce, key.profile)
		}
	}
	return scarce
}
