package controller

import (
	"context"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/orphans"
)

const (
	orphanSearchEvery = time.Minute
	// orphanTagReads keeps an idle controller nearly silent, however many
	// servers of others share its resource group.
	orphanTagReads = 2
	orphanMinAge   = 10 * time.Minute
)

// countOrphans keeps the orphan metric current. It looks through the
// inventories, so it costs nothing while every server has its Machine.
func (p *Provider) countOrphans(ctx context.Context) error {
	finder := orphans.NewFinder(p.options.Clock, orphans.Options{MaxReads: orphanTagReads, MinAge: orphanMinAge})
	ticker := p.options.Clock.NewTicker(orphanSearchEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C():
		}
		if count, err := p.searchOrphans(ctx, finder); err != nil {
			klog.FromContext(ctx).V(2).Info("Cannot count orphans", "reason", err)
		} else {
			p.metrics.SetOrphans(count)
		}
	}
}

func (p *Provider) searchOrphans(ctx context.Context, finder *orphans.Finder) (int, error) {
	found := map[string]bool{}
	for _, view := range p.inventory.Views() {
		servers, err := view.All(ctx)
		if err != nil {
			return 0, err
		}
		var machines machinev1.MachineList
		if err := p.cached.List(ctx, &machines, client.UnsafeDisableDeepCopy); err != nil {
			return 0, err
		}
		reader, readsTags := view.Cloud().(orphans.TagReader)
		if !readsTags || len(machines.Items) == 0 {
			continue
		}
		clusterID, doubt := orphans.ClusterID(ctx, p.cached, machines.Items)
		if clusterID == "" {
			return 0, doubt
		}
		if doubt != nil {
			klog.FromContext(ctx).V(2).Info("The count of orphans may include another cluster's servers", "reason", doubt)
		}
		for _, orphan := range finder.Find(ctx, orphans.Search{ClusterID: clusterID, Servers: servers, Machines: machines.Items, Tags: reader}).Orphans {
			found[orphan.ID] = true
		}
	}
	return len(found), nil
}
