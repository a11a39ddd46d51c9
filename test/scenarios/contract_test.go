package scenarios

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/openshift/machine-api-provider-ibmcloud/pkg/apis/ibmcloudprovider/v1"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func TestTheVersionIsPrintedWithoutACluster(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	command := exec.CommandContext(t.Context(), s.Binary("machine-controller-manager"), "--version")
	command.Env = []string{"KUBECONFIG=" + t.TempDir()}
	output, err := command.CombinedOutput()
	s.Must(err)
	s.expect(string(output)).To(MatchRegexp(`^\S.*\n$`))
}

func TestAMachineDescribesItsInstanceAndThenStaysQuiet(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	worker := s.quirky("worker", simulator.Quirks{HoldBoot: true}, s.InZone(2))
	untidy, invalid := s.typed("untidy", `{profile: " BX2-4x16", colour: blue}`), s.typed("invalid", "image: none")
	exhausted := overdue(s.Worker("exhausted"))
	s.Cloud.StickNext(2, exhausted.Name)
	machines := []*machinev1.Machine{worker, untidy, invalid, exhausted}
	written := map[string][]byte{}
	for _, machine := range machines {
		s.Create(machine)
		written[machine.Name] = slices.Clone(machine.Spec.ProviderSpec.Value.Raw)
	}
	s.Cloud.Configure(func(settings *simulator.Settings) { settings.BootTime = 2 * time.Second })
	// Without an election, a start is no occasion for an event.
	options := cluster.ControllerOptions{Args: []string{"--leader-elect=false"}, Serve: true}
	controller := s.Run(options)

	s.expect(s.AwaitMachine(worker.Name, cluster.HasProviderID).Status.Addresses).NotTo(ContainElement(HaveField("Address", simulator.Unassigned)))
	s.release(worker.Name)
	tagged := conditionSays(v1.TagsAttached, corev1.ConditionTrue)
	joined := []cluster.MachineCheck{cluster.InPhase(machinev1.PhaseRunning), inState("running"), cluster.HasReason(v1.NodeJoined, "NodeJoined"), tagged}
	machine := s.AwaitMachine(worker.Name, joined...)
	server := s.serverOf(machine)
	s.expect(machine.Spec.ProviderID).To(HaveValue(Equal("ibm://" + simulator.DefaultAccountID + "///" + s.ClusterID + "/" + server.ID)))
	s.expect(machine.Status.Addresses).To(Equal(addressesOf(server)))
	s.expect(machine.Labels).To(And(
		HaveKeyWithValue("machine.openshift.io/region", "us-south"),
		HaveKeyWithValue("machine.openshift.io/zone", "us-south-2"),
		HaveKeyWithValue("machine.openshift.io/instance-type", "bx2-4x16"),
	))
	var status map[string]any
	s.Must(json.Unmarshal(machine.Status.ProviderStatus.Raw, &status))
	s.expect(status).To(And(
		HaveKeyWithValue("instanceId", server.ID),
		HaveKeyWithValue("instanceState", "running"),
		HaveKeyWithValue("conditions", ContainElement(And(
			HaveKeyWithValue("type", "MachineCreated"), HaveKeyWithValue("status", "True"), HaveKeyWithValue("reason", "MachineCreationSucceeded"),
			HaveKey("message"), HaveKey("lastProbeTime"), HaveKey("lastTransitionTime"),
		))),
	))

	s.AwaitMachine(untidy.Name, joined...)
	s.AwaitMachine(exhausted.Name, cluster.HasReason(v1.NodeJoined, "ReplacementExhausted"), tagged)
	s.refused(invalid.Name, "image")
	s.awaitMetric(controller, "mapi_ibmcloud_calls_total", `class="Success"`)
	s.awaitMetric(controller, "mapi_ibmcloud_call_duration_seconds_count")
	s.awaitMetric(controller, "mapi_ibmcloud_join_duration_seconds_count")
	s.awaitMetric(controller, "mapi_ibmcloud_inventory_age_seconds")
	s.awaitMetric(controller, "mapi_ibmcloud_replacements_total", `outcome="exhausted"`)
	s.awaitMetric(controller, "mapi_instance_create_failed", `reason="InvalidConfiguration"`)
	s.reconcile(controller, machines...)

	s.Must(controller.Stop())
	s.Cloud.ResetCalls()
	options.Proxy = s.Proxy()
	controller = s.Run(options)
	s.reconcile(controller, machines...)
	s.reconcile(controller, machines...)
	s.Must(controller.Stop())
	s.expect(options.Proxy.Writes()).To(BeEmpty(), "writes to the cluster, events included")
	s.expect(s.Cloud.Writes()).To(BeEmpty())
	s.expect(s.Cloud.Calls().Route("GET /v1/instances/{id}")).To(BeZero())
	for name, spec := range written {
		s.expect(s.Machine(name).Spec.ProviderSpec.Value.Raw).To(MatchJSON(spec))
	}
}

func TestARunningClusterIsTakenOverWithNoWriteToTheCloud(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{Masters: 3})
	servers := slices.Clone(s.Installed.Masters)
	s.Create(s.Master("master-0"), s.Master("master-1", s.InZone(2)), s.Master("master-2", s.InZone(3)))
	for _, suffix := range []string{"worker", "worker-unassigned"} {
		server := s.Cloud.AddServer(s.Installed.Server(s.Name(suffix)))
		servers = append(servers, server)
		machine, recorded := s.Worker(suffix), server
		if suffix == "worker-unassigned" {
			recorded.Address = simulator.Unassigned
		}
		s.inherit(machine, recorded)
		node := s.join(server)
		s.UpdateStatus(machine, func() {
			machine.Status.Phase = new(machinev1.PhaseRunning)
			machine.Status.NodeRef = &corev1.ObjectReference{Kind: "Node", Name: node.Name, UID: node.UID}
		})
	}
	controller := s.Run(cluster.ControllerOptions{})

	machines := s.AwaitMachines(5, cluster.InPhase(machinev1.PhaseRunning), inState("running"),
		cluster.HasReason(v1.NodeJoined, "NodeJoined"), cluster.HasReason(v1.MachineCreated, v1.MachineCreationSucceeded))
	for i, server := range servers {
		s.reconcile(controller, &machines[i])
		s.expect(machines[i].Spec.ProviderID).To(HaveValue(Equal(s.node(server.Name).Spec.ProviderID)))
		s.expect(machines[i].Status.Addresses).To(Equal(addressesOf(server)))
		s.expect(s.warnings(server.Name)).To(BeEmpty())
	}
	s.expect(s.Cloud.Writes()).To(BeEmpty())
	// Tags are attached in batches, so a later Machine's show that none were queued for these.
	s.AwaitMachine(s.addRunning("new").Name, conditionSays(v1.TagsAttached, corev1.ConditionTrue))
	for _, server := range servers {
		s.expect(s.Cloud.Tags(server.ID)).To(BeEmpty())
	}
}

// All worlds share the Infrastructure object, so this test is not parallel, and
// the endpoint that it names leads to the same clouds.
func TestEndpointsAreReadAgainWhenTheyChangeAndReachedThroughTheProxy(t *testing.T) {
	s := trial{shared.Scenario(t, cluster.WorldOptions{}), t}
	proxy, proxied := newDecoy(t)
	s.Run(cluster.ControllerOptions{Env: []string{"HTTPS_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}})
	s.addRunning("before")

	target, err := url.Parse(shared.Cluster(t).CloudURL())
	s.Must(err)
	forward := httputil.NewSingleHostReverseProxy(target)
	var lists, creates atomic.Int64
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch route := r.Method + " " + r.URL.Path; {
		case route == listInstances && strings.Contains(r.URL.RawQuery, s.Installed.VPC.ID):
			lists.Add(1)
		case route == createInstance:
			creates.Add(1)
		}
		forward.ServeHTTP(w, r)
	}))
	defer relay.Close()

	infrastructure := &configv1.Infrastructure{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
	useVPCEndpoint := func(url string) {
		s.UpdateStatus(infrastructure, func() {
			endpoints := infrastructure.Status.PlatformStatus.IBMCloud.ServiceEndpoints
			i := slices.IndexFunc(endpoints, func(e configv1.IBMCloudServiceEndpoint) bool { return e.Name == configv1.IBMCloudServiceVPC })
			endpoints[i].URL = url
		})
	}
	defer useVPCEndpoint(target.String() + "/v1")
	useVPCEndpoint(relay.URL) // with no version path

	s.eventually(lists.Load).Should(BeNumerically(">", 0), "listings for the settled Machine")
	s.addRunning("after")
	s.expect(creates.Load()).To(BeNumerically(">", 0))

	// Go takes no proxy to a loopback address, but does to a name for one.
	s.expect(proxied.Load()).To(BeZero())
	useVPCEndpoint("https://vpc.localhost:1")
	s.eventually(proxied.Load).Should(BeNumerically(">", 0), "requests to the proxy")
}

func TestNoSecretIsShownAtAnyVerbosity(t *testing.T) {
	s := newTrial(t, cluster.WorldOptions{})
	const password = "correct-horse-battery-staple"
	userData := strings.Replace(s.UserData("worker"), "{", `{"passwd":{"users":[{"name":"core","passwordHash":"`+password+`"}]},`, 1)
	private := s.withUserData("private", userData)
	rejectedKey := s.Name("rejected-key")
	s.addSecret("rejected", "ibmcloud_api_key", rejectedKey)
	stuck, echoed := overdue(s.stuck("stuck", private)), s.Worker("echoed", private)
	rejected := s.Worker("rejected", func(spec *cluster.Spec) { spec.CredentialsSecret.Name = "rejected" })
	s.Cloud.Inject(simulator.Fault{Route: createInstance, NamePrefix: echoed.Name, Status: http.StatusBadRequest, Message: "bad value " + userData})
	s.Cloud.Inject(simulator.Fault{APIKey: rejectedKey, Status: http.StatusBadRequest, Code: "BXNIM0415E", Message: "no such key " + rejectedKey})
	s.Create(stuck, echoed, rejected)
	controller := s.Run(cluster.ControllerOptions{Args: []string{"--v=10"}, Serve: true})

	s.replaced(stuck)
	s.refused(echoed.Name)
	s.waits(rejected, "CredentialsRejected")
	s.warnedOf(rejected.Name, "CredentialsRejected")

	shown := map[string]string{"log": controller.Log(), "metrics": s.fetch(controller.MetricsURL + "/metrics")}
	shown["dumps in the log"] = undump(shown["log"])
	for where, list := range map[string]client.ObjectList{"Machines": &machinev1.MachineList{}, "events": &corev1.EventList{}} {
		s.Must(s.Client.List(t.Context(), list, client.InNamespace(s.Namespace)))
		text, err := json.Marshal(list)
		s.Must(err)
		shown[where] = string(text)
	}
	// IAM's tokens and the cluster's are both JWTs.
	token := regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+`)
	for where, text := range shown {
		for _, secret := range []string{s.APIKey, rejectedKey, password, userData} {
			if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
				t.Errorf("%q is in the %s", secret, where)
			}
		}
		s.expect(token.FindString(text)).To(BeEmpty(), "a token in the %s", where)
	}
}

// undump returns the bytes of the hex dumps in a log, which is how client-go prints protobuf.
func undump(log string) string {
	var data []byte
	for _, row := range regexp.MustCompile(`[0-9a-f]{8}  ([0-9a-f ]{49}) \|`).FindAllStringSubmatch(log, -1) {
		data, _ = hex.AppendDecode(data, []byte(strings.ReplaceAll(row[1], " ", "")))
	}
	return string(data)
}
