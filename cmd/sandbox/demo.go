package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/utils/ptr"

	providerv1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
)

const demoReplicas = 3

// demo tells the project's story, and fails unless it comes true.
func (s *sandbox) demo(ctx context.Context) error {
	timeline := newTimeline(s.World, s.out)
	scaleTo := func(replicas int) error {
		if err := s.Scale(ctx, s.pool.Name, replicas); err != nil {
			return err
		}
		return cluster.Until(ctx, cluster.Patience+s.joinDeadline, func() error {
			defer timeline.update(ctx)
			return s.CheckMachines(ctx, replicas, cluster.InPhase(machinev1.PhaseRunning))
		})
	}

	timeline.heading("Scale MachineSet %s to %d. One instance will never reach the Machine Config Server.\n"+
		"The join deadline is %s here, and 15 minutes by default.", s.pool.Name, demoReplicas, s.joinDeadline)
	s.StickNext(1)
	if err := scaleTo(demoReplicas); err != nil {
		return err
	}
	if err := errors.Join(s.checkCounts(ctx, demoReplicas), s.checkReplacement(ctx)); err != nil {
		return fmt.Errorf("the demo went wrong: %w", err)
	}

	timeline.heading("All %d have Nodes. Scale back to 0.", demoReplicas)
	if err := scaleTo(0); err != nil {
		return err
	}
	if err := s.checkCounts(ctx, 0); err != nil {
		return fmt.Errorf("the demo went wrong: %w", err)
	}

	timeline.heading("Checked in %s: %d Machines joined, the stuck instance was replaced once,\n"+
		"and no Machine, Node or instance is left. To take the controls: make sandbox",
		time.Since(timeline.start).Round(time.Second), demoReplicas)
	return nil
}

func (s *sandbox) checkCounts(ctx context.Context, want int) error {
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return err
	}
	if servers := s.Cloud.Servers(); len(servers) != want || len(nodes) != want {
		return fmt.Errorf("%d Machines have %d instances and %d Nodes", want, len(servers), len(nodes))
	}
	return nil
}

// checkReplacement wants one Machine to record the stuck instance and to have
// another, and wants no more launches than that takes.
func (s *sandbox) checkReplacement(ctx context.Context) error {
	machines, err := s.Machines(ctx)
	if err != nil {
		return err
	}
	replaced := 0
	for _, machine := range machines {
		record, ok := machine.Annotations[providerv1.ReplacementAnnotation]
		if !ok {
			continue
		}
		replaced++
		var attempt struct{ InstanceID string }
		if err := json.Unmarshal([]byte(record), &attempt); err != nil {
			return fmt.Errorf("the replacement record of Machine %s: %w", machine.Name, err)
		}
		if attempt.InstanceID == "" || attempt.InstanceID == ptr.Deref(cluster.Status(&machine).InstanceID, "") {
			return fmt.Errorf("the replacement record of Machine %s names no earlier instance: %s", machine.Name, record)
		}
	}
	if launched := len(s.Cloud.History()); replaced != 1 || launched != demoReplicas+1 {
		return fmt.Errorf("%d Machines record a replacement and %d instances were launched; want 1 and %d", replaced, launched, demoReplicas+1)
	}
	return nil
}
