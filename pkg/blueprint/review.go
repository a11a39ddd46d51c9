package blueprint

import (
	"context"

	"github.com/openshift/machine-api-provider-ibmcloud/internal/sharedread"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

// fewAddresses is how near to full a subnet must be for a change in its free
// addresses to explain a refusal.
const fewAddresses = 8

// Review finds out whether a failed launch is really the spec's fault, and
// returns the error to act on. The request was built from cached lookups, and the
// cloud refuses a full subnet, a full reservation or a hidden resource just as it
// does a mistake. An error that is no such refusal comes back as it is.
func (r *Resolver) Review(ctx context.Context, b *Blueprint, request cloud.LaunchRequest, err error) error {
	refusal := cloud.AsError(err)
	if refusal == nil || refusal.MayHaveApplied {
		return err
	}
	final := refusal.Class == cloud.Invalid || refusal.Class == cloud.NotFound
	if !final && refusal.Reason != cloud.ReasonBusy && refusal.Reason != cloud.ReasonRefused {
		return err
	}
	reservationFull := func() bool { return request.ReservationID != "" && r.ReservationFull(ctx, request.ReservationID) }
	// Room can come free between the refusal and the next lookup.
	wasFull := reservationFull()
	if shortage := r.checkAddresses(ctx, b, refusal); shortage != nil {
		return shortage
	}

	switch changed, lookupErr := r.Refresh(ctx, b.spec, b); {
	case changed || cloud.Is(lookupErr, cloud.Invalid):
		// The next plan rests on the new lookups, and judges them as any plan does.
		return cloud.Errorf(cloud.Retry, cloud.ReasonNotReady, "a resource in the spec has changed since it was looked up; trying again")
	case lookupErr != nil && final:
		unanswered := *cloud.AsError(lookupErr)
		unanswered.MayHaveApplied = false
		return &unanswered
	case wasFull || reservationFull():
		return cloud.Errorf(cloud.Blocked, cloud.ReasonReservationFull,
			"reservation: %s has no room for another server; free some, enlarge it or add fallbackProfiles", phrase.Quote(b.spec.Reservation))
	case refusal.Class == cloud.NotFound:
		return cloud.Errorf(cloud.Blocked, cloud.ReasonNotFound,
			"%v; check that what the spec gives by CRN exists, and that the credentials may see it", refusal)
	default:
		return err
	}
}

// checkAddresses returns an error if a lack of addresses may explain a refusal.
// IBM documents no code for that, so the subnets are read.
func (r *Resolver) checkAddresses(ctx context.Context, b *Blueprint, refusal *cloud.Error) *cloud.Error {
	q := &lookup{resolver: r, freshness: sharedread.Freshness{Since: r.cache.Now(), Live: true}}
	subnets, ok := q.list(ctx, cloud.Query{Type: cloud.Subnet, VPCID: b.Location.VPCID})
	if !ok && refusal.Class == cloud.Invalid {
		return cloud.AsError(q.err)
	}
	var retry *cloud.Error
	needed := map[string]int64{}
	for i, before := range b.Subnets {
		found := cloud.Matching(subnets, before.ID)
		if len(found) == 0 || found[0].FreeAddresses == nil {
			continue
		}
		field, _ := b.networkInterface(i)
		needed[before.ID]++
		switch free := *found[0].FreeAddresses; {
		case free < needed[before.ID]:
			return cloud.Errorf(cloud.Blocked, cloud.ReasonSubnetFull,
				"%s.subnet: subnet %s is full, with no free address for the server; release some addresses, or use another subnet (%v)",
				field, phrase.Quote(before.Name), refusal)
		case refusal.Class == cloud.Invalid && before.FreeAddresses != nil && free != *before.FreeAddresses && min(free, *before.FreeAddresses) < fewAddresses:
			// It may have been full a moment ago. The next refusal will tell.
			retry = cloud.Errorf(cloud.Retry, cloud.ReasonNotReady,
				"%s.subnet: subnet %s may have been full; trying again (%v)", field, phrase.Quote(before.Name), refusal)
		}
	}
	return retry
}
