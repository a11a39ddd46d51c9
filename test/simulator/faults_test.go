package simulator_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/IBM/go-sdk-core/v5/core"
	"github.com/IBM/vpc-go-sdk/vpcv1"
	. "github.com/onsi/gomega"

	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

const createRoute = "POST /v1/instances"

func TestAFaultHitsOnlyWhatItMatchesAndOnlySoOften(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		w.Inject(simulator.Fault{Route: createRoute, NamePrefix: "a-", Times: 2, Status: 500, Code: "oops"})
		w.Expect([]outcome{w.tryCreate("b-1"), w.tryList(), w.tryCreate("a-1"), w.tryCreate("a-1"), w.tryCreate("a-1")}).
			To(Equal([]outcome{{Status: 201}, {Status: 200}, {Status: 500, Code: "oops"}, {Status: 500, Code: "oops"}, {Status: 201}}))
		w.Expect(w.Calls()).To(Equal(simulator.Calls{
			{Route: "POST /identity/token", Status: 200}: 1, {Route: "GET /v1/instances", Status: 200}: 1,
			{Route: createRoute, Status: 201}: 2, {Route: createRoute, Status: 500}: 2,
		}))

		w.ResetCalls()
		a, _ := w.Server("a-1")
		remove := w.Inject(simulator.Fault{Method: "DELETE", NamePrefix: "a-", Status: 503})
		w.Expect([]int{w.tryGet(a.ID).Status, w.delete(a.ID).Status}).To(Equal([]int{200, 503}))
		remove()
		w.delete(a.ID)
		w.Expect(w.Calls().Total()).To(Equal(3))
		w.Expect(w.Writes()).To(HaveExactElements(HaveField("Applied", false), And(HaveField("Applied", true), HaveField("ServerName", "a-1"))))
		w.Expect(func() { w.Inject(simulator.Fault{Route: "POST /instances"}) }).To(Panic())
	})
}

func TestAFractionalFaultIsRepeatable(t *testing.T) {
	var runs [2][]int
	for i := range runs {
		simulate(t, simulator.Settings{}, func(w *world) {
			w.Inject(simulator.Fault{Service: simulator.ServiceVPC, Fraction: 0.2, Status: 429})
			for range 200 {
				runs[i] = append(runs[i], w.tryList().Status)
			}
			w.Expect(w.Calls().Status(429)).To(BeNumerically("~", 40, 20))
		})
	}
	NewWithT(t).Expect(runs[0]).To(Equal(runs[1]))
}

func TestWhetherAWriteLandsIsIndependentOfItsReply(t *testing.T) {
	for name, test := range map[string]struct {
		fault   simulator.Fault
		servers int
		waited  time.Duration
	}{
		"dropped":              {simulator.Fault{Drop: true}, 0, 0},
		"reply lost":           {simulator.Fault{Apply: true}, 1, 0},
		"applied, yet refused": {simulator.Fault{Apply: true, Status: 504}, 1, 0},
		"hung":                 {simulator.Fault{Hang: true}, 0, time.Minute},
		"applied, then hung":   {simulator.Fault{Apply: true, Hang: true}, 1, time.Minute},
		"late":                 {simulator.Fault{Delay: 2 * time.Minute}, 1, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, simulator.Settings{}, func(w *world) {
				test.fault.Route = createRoute
				w.Inject(test.fault)
				start := time.Now()
				ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
				defer cancel()
				_, _, err := w.vpc.CreateInstanceWithContext(ctx, w.request("worker"))
				w.Expect(err).To(HaveOccurred())
				w.Expect(time.Since(start)).To(Equal(test.waited))
				time.Sleep(time.Minute)
				w.Expect(w.Servers()).To(HaveLen(test.servers))
			})
		})
	}
}

func TestSlowCallsDoNotWaitForEachOther(t *testing.T) {
	simulate(t, simulator.Settings{Latency: time.Second}, func(w *world) {
		must(w.iam.GetToken())
		start := time.Now()
		var calls sync.WaitGroup
		for i := range 20 {
			calls.Go(func() { w.tryCreate(fmt.Sprint("worker-", i%10)) })
		}
		calls.Wait()
		w.Expect(time.Since(start)).To(Equal(time.Second))
		w.Expect(w.Servers()).To(HaveLen(10))
	})
}

func TestRepliesCanBeMalformed(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		const vpcs = "/v1/vpcs"
		w.Inject(simulator.Fault{Route: vpcs, Times: 1, Oversize: 1 << 20})
		_, _, reply := w.raw("GET", vpcs+versioned, "")
		w.Expect(len(reply)).To(BeNumerically(">", 1<<20))
		w.Inject(simulator.Fault{Route: vpcs, Times: 1, EmptyErrors: true})
		_, _, reply = w.raw("GET", vpcs+versioned, "")
		w.Expect(reply).To(ContainSubstring(`"errors":[]`))

		w.Inject(simulator.Fault{Route: vpcs, RepeatPageToken: true})
		start := must(got(w.vpc.ListVpcs(&vpcv1.ListVpcsOptions{})).GetNextStart())
		w.Expect(start).NotTo(BeNil())
		w.Expect(got(w.vpc.ListVpcs(&vpcv1.ListVpcsOptions{Start: start})).GetNextStart()).To(Equal(start))
	})
}

func TestAnOutageTakesDownOneService(t *testing.T) {
	simulate(t, simulator.Settings{}, func(w *world) {
		must(w.iam.GetToken())
		w.SetOutage(simulator.ServiceIAM, true)
		w.Expect([]int{w.tryList().Status, w.as(w.cluster.APIKey).tryList().Status}).To(Equal([]int{200, 503}))
		w.SetOutage(simulator.ServiceIAM, false)
		w.Expect(w.as(w.cluster.APIKey).tryList().Status).To(Equal(200))
	})
}

func TestThrottlingSendsRetryAfterOnlyIfSoSet(t *testing.T) {
	for retryAfter, want := range map[time.Duration]string{0: "", 3 * time.Second: "3"} {
		simulate(t, simulator.Settings{RateLimit: 2, RetryAfter: retryAfter}, func(w *world) {
			w.Expect([]outcome{w.tryList(), w.tryList(), w.tryList()}).
				To(Equal([]outcome{{Status: 200}, {Status: 200}, {Status: 429, Code: "rate_limit_exceeded"}}))
			_, header, _ := w.raw("GET", "/v1/vpcs"+versioned, "")
			w.Expect(header.Get("Retry-After")).To(Equal(want))
			time.Sleep(time.Second)
			w.Expect(w.tryList().Status).To(Equal(200))
		})
	}
}

func TestRepliesAreLostAndWithheldOverASocketToo(t *testing.T) {
	cloud := simulator.New(simulator.Options{})
	server := httptest.NewServer(cloud)
	defer server.Close()
	w := &world{Cloud: cloud, WithT: NewWithT(t), cluster: cloud.AddCluster("demo")}
	iam := &core.IamAuthenticator{ApiKey: w.cluster.APIKey, URL: server.URL}
	w.vpc = must(vpcv1.NewVpcV1(&vpcv1.VpcV1Options{URL: server.URL + "/v1", Authenticator: iam}))

	w.Inject(simulator.Fault{Route: createRoute, Times: 1, Apply: true})
	w.Expect(w.vpc.CreateInstance(w.request("worker"))).Error().To(HaveOccurred())
	w.Expect(w.listed(vpcv1.ListInstancesOptions{})).To(ConsistOf("worker"))

	w.Inject(simulator.Fault{Method: http.MethodPost, Hang: true})
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	result := make(chan error, 1)
	go func() {
		_, _, err := w.vpc.CreateInstanceWithContext(ctx, w.request("second"))
		result <- err
	}()
	w.Eventually(func() int { return w.Calls().Route(createRoute) }, time.Minute).Should(Equal(2))
	giveUp()
	w.Expect(<-result).To(HaveOccurred())
	w.Expect(w.Servers()).To(HaveLen(1))
}
