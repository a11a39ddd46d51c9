package observe

import (
	"context"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/blueprint"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/lifecycle"
)

// plan resolves the spec. A mistake outranks a wait: a Machine that can never
// launch should say so now, and not once its secrets exist.
func (o *Observer) plan(ctx context.Context, seen *Observation) (lifecycle.Plan, error) {
	data, dataProblems, dataErr := o.userData(ctx, seen)
	problems := slices.Concat(seen.SpecProblems, v1.ValidateMachineName(seen.Machine.Name), dataProblems)

	if err := o.connect(ctx, seen, seen.Spec.Region); err != nil {
		if refusal := blueprint.Refuse(problems.With(seen.Spec.Validate())); refusal != nil {
			return lifecycle.Plan{}, refusal
		}
		return lifecycle.Plan{}, err
	}
	resolved, err := seen.Connection.Blueprints.Resolve(ctx, seen.Spec, problems)
	if err != nil {
		return lifecycle.Plan{}, err
	}
	if dataErr != nil {
		return lifecycle.Plan{}, dataErr
	}
	seen.Blueprint, seen.BootData = resolved, cloud.UserData(data)
	return lifecycle.Plan{Location: resolved.Location, Scarce: o.shortages.in(resolved.Zone, o.Clock.Now())}, nil
}

func (o *Observer) userData(ctx context.Context, seen *Observation) ([]byte, v1.Problems, error) {
	ref := seen.Spec.UserDataSecret
	if ref == nil || ref.Name == "" {
		return nil, nil, nil
	}
	data, problems, err := blueprint.ReadUserData(ctx, o.Live, client.ObjectKey{Namespace: seen.Machine.Namespace, Name: ref.Name})
	if err != nil && !cloud.Is(err, cloud.Blocked) {
		err = unreadable("the user data secret", err)
	}
	return data, problems, err
}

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
