package ibmcloud

import (
	"context"
	"strings"
	"time"

	"github.com/IBM/vpc-go-sdk/vpcv1"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/phrase"
)

// LoadBalancers lists the region's load balancers.
func (c *Client) LoadBalancers(ctx context.Context) ([]cloud.LoadBalancer, error) {
	call := call{operation: "ListLoadBalancers", service: serviceVPC, access: lists, action: "list load balancers"}
	replies, _, err := list[balancerModel](ctx, c, call, "load_balancers", func(ctx context.Context, start *string) error {
		return sent(c.vpc.ListLoadBalancersWithContext(ctx, &vpcv1.ListLoadBalancersOptions{Start: start, Limit: new(pageSize)}))
	})
	return convert(replies, balancerModel.balancer), err
}

// LoadBalancer reads one load balancer.
func (c *Client) LoadBalancer(ctx context.Context, id string) (cloud.LoadBalancer, error) {
	reply, err := fetch[balancerModel](ctx, c, call{
		operation: "GetLoadBalancer", service: serviceVPC, action: "read load balancer " + phrase.Quote(id), ids: []string{id},
		send: func(ctx context.Context) error {
			return sent(c.vpc.GetLoadBalancerWithContext(ctx, &vpcv1.GetLoadBalancerOptions{ID: &id}))
		},
	})
	if err != nil {
		return cloud.LoadBalancer{}, err
	}
	return reply.balancer(), nil
}

// PoolMembers lists a pool's members. NotFound means that the pool is gone.
func (c *Client) PoolMembers(ctx context.Context, balancerID, poolID string) ([]cloud.PoolMember, error) {
	call := call{
		operation: "ListPoolMembers", service: serviceVPC, access: readsOne, action: "list the pool's members", ids: []string{balancerID, poolID},
	}
	replies, _, err := list[memberModel](ctx, c, call, "members", func(ctx context.Context, _ *string) error {
		return sent(c.vpc.ListLoadBalancerPoolMembersWithContext(ctx, c.vpc.NewListLoadBalancerPoolMembersOptions(balancerID, poolID)))
	})
	return convert(replies, memberModel.member), err
}

// AddPoolMember adds a member by its instance if it names one, else by its address.
func (c *Client) AddPoolMember(ctx context.Context, balancerID, poolID string, member cloud.PoolMember) (cloud.PoolMember, error) {
	target := &vpcv1.LoadBalancerPoolMemberTargetPrototype{Address: &member.Address}
	if member.InstanceID != "" {
		target = &vpcv1.LoadBalancerPoolMemberTargetPrototype{ID: &member.InstanceID}
	}
	reply, err := fetch[memberModel](ctx, c, call{
		operation: "AddPoolMember", service: serviceVPC, access: writes, action: "add the pool member", ids: []string{balancerID, poolID},
		send: func(ctx context.Context) error {
			return sent(c.vpc.CreateLoadBalancerPoolMemberWithContext(ctx, &vpcv1.CreateLoadBalancerPoolMemberOptions{
				LoadBalancerID: &balancerID, PoolID: &poolID, Target: target, Port: &member.Port, Weight: member.Weight,
			}))
		},
	})
	if err != nil {
		return cloud.PoolMember{}, err
	}
	return reply.member(), nil
}

// SetPoolMemberWeight changes a member's share of the traffic.
func (c *Client) SetPoolMemberWeight(ctx context.Context, balancerID, poolID, memberID string, weight int64) error {
	return c.do(ctx, call{
		operation: "UpdatePoolMember", service: serviceVPC, access: writes, action: "change the pool member's weight",
		ids: []string{balancerID, poolID, memberID},
		send: func(ctx context.Context) error {
			patch, err := (&vpcv1.LoadBalancerPoolMemberPatch{Weight: &weight}).AsPatch()
			if err != nil {
				return err
			}
			return sent(c.vpc.UpdateLoadBalancerPoolMemberWithContext(ctx,
				c.vpc.NewUpdateLoadBalancerPoolMemberOptions(balancerID, poolID, memberID, patch)))
		},
	})
}

// RemovePoolMember begins a member's removal.
func (c *Client) RemovePoolMember(ctx context.Context, balancerID, poolID, memberID string) error {
	return c.do(ctx, call{
		operation: "RemovePoolMember", service: serviceVPC, access: writes, action: "remove the pool member",
		ids: []string{balancerID, poolID, memberID},
		send: func(ctx context.Context) error {
			return sentPlain(c.vpc.DeleteLoadBalancerPoolMemberWithContext(ctx,
				c.vpc.NewDeleteLoadBalancerPoolMemberOptions(balancerID, poolID, memberID)))
		},
	})
}

type balancerModel struct {
	withID
	CRN     string                   `json:"crn"`
	Name    string                   `json:"name"`
	Status  cloud.ProvisioningStatus `json:"provisioning_status"`
	Subnets []withID                 `json:"subnets"`
	Pools   []cloud.Pool             `json:"pools"`
	Profile struct {
		Family string `json:"family"`
	} `json:"profile"`
}

func (m balancerModel) balancer() cloud.LoadBalancer {
	return cloud.LoadBalancer{
		ID:        m.ID,
		CRN:       m.CRN,
		Name:      m.Name,
		Network:   strings.EqualFold(m.Profile.Family, vpcv1.LoadBalancerProfileReferenceFamilyNetworkConst),
		Status:    m.Status,
		SubnetIDs: convert(m.Subnets, withID.identity),
		Pools:     m.Pools,
	}
}

type memberModel struct {
	withID
	Port   int64                    `json:"port"`
	Weight *int64                   `json:"weight"`
	Status cloud.ProvisioningStatus `json:"provisioning_status"`
	Target struct {
		ID      string `json:"id"`
		Address string `json:"address"`
	} `json:"target"`
	CreatedAt time.Time `json:"created_at"`
}

func (m memberModel) member() cloud.PoolMember {
	member := cloud.PoolMember{ID: m.ID, Address: m.Target.Address, Port: m.Port, Weight: m.Weight, Status: m.Status, CreatedAt: m.CreatedAt}
	// A target with both is a reserved IP, whose id is not an instance's.
	if member.Address == "" {
		member.InstanceID = m.Target.ID
	}
	return member
}
