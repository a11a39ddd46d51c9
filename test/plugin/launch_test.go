package plugin

import (
	"strings"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openshift/machine-api-provider-ibmcloud/pkg/cloud"
	"github.com/openshift/machine-api-provider-ibmcloud/pkg/diagnosis"
	"github.com/openshift/machine-api-provider-ibmcloud/test/cluster"
	"github.com/openshift/machine-api-provider-ibmcloud/test/simulator"
)

func TestExplainASetThatMakesNoMachine(t *testing.T) {
	w := newIdleWorld(t, cluster.WorldOptions{})
	broken, empty := w.MachineSet("broken", 2), w.MachineSet("empty", 0)
	broken.Spec.Selector.MatchLabels[cluster.MachineSetLabel] = "another"
	w.Create(broken, empty)

	w.explains("machineset/"+broken.Name, diagnosis.NoMachine).says("0 of 2 Machines", "does not match spec.template.metadata.labels", "edit machinesets")
	w.explains(empty.Name, diagnosis.NoMachine).says("spec.replicas is 0", "--replicas=1")
	w.plugin("explain").exits(0).says("machineset/"+broken.Name, "NoMachine").omits(empty.Name)
	w.plugin("wait", broken.Name).exits(1).says("Cannot join:", "selector")
}

func TestExplainAMachineThatNoControllerHasSeen(t *testing.T) {
	w := newIdleWorld(t, cluster.WorldOptions{})
	worker := w.launch(w.Worker("a"))

	w.explains(worker.Name, diagnosis.NotSeen).says("has not looked at the Machine", "get pods -l k8s-app=controller")
	if writes := w.Cloud.Writes(); len(writes) > 0 {
		t.Errorf("the plugin took the step that the controller would: %v", writes)
	}
}

func TestExplainALaunchUnderWay(t *testing.T) {
	w := newWorld(t, "--cloud-timeout=1m")
	w.Cloud.Inject(simulator.Fault{Route: "POST /v1/instances", Hang: true})
	worker := w.launch(w.Worker("a"), cluster.InPhase(machinev1.PhaseProvisioning))

	w.explains(worker.Name, diagnosis.Launching).says("creating an instance with profile bx2-4x16", "Instance none")
}

func TestExplainAWaitForTheUserDataSecret(t *testing.T) {
	w := newWorld(t)
	worker := w.launch(w.Worker("a", func(s *cluster.Spec) { s.UserDataSecret.Name = "infra-user-data" }), waiting(cloud.ReasonUserDataMissing))

	w.explains(worker.Name, diagnosis.WaitingForSecret).says(`"infra-user-data" does not exist`, "create secret generic infra-user-data").omits("Note:")
}

func TestExplainARejectedKeyWithACommandThatMendsIt(t *testing.T) {
	w := newWorld(t)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: cluster.CredentialsSecret}}
	w.Update(secret, func() { secret.Data["ibmcloud_api_key"] = []byte(w.Name("revoked")) })
	worker := w.launch(w.Worker("a"), waiting(cloud.ReasonCredentialsRejected))

	w.explains(worker.Name, diagnosis.WaitingForCredentials).says("CredentialsRejected", "Store a valid API key")
	// The admin's own key works, and the controller's still does not.
	w.env = []string{"IBMCLOUD_API_KEY=" + w.APIKey}
	w.explains(worker.Name, diagnosis.WaitingForCredentials)

	w.paste(worker.Name)
	w.AwaitMachine(worker.Name, running())
}

func TestExplainAWaitForQuota(t *testing.T) {
	w := newWorld(t)
	w.Cloud.Configure(func(s *simulator.Settings) { s.Quotas.VCPUs = 2 })
	worker := w.launch(w.Worker("a"), waiting(cloud.ReasonQuota))

	w.explains(worker.Name, diagnosis.WaitingForQuota).says("quota", "oc ibmcloud orphans -n "+w.Namespace)
}

func TestExplainAWaitForTheCloud(t *testing.T) {
	w := newWorld(t)
	w.Outage()
	worker := w.launch(w.Worker("a"), waiting(cloud.ReasonUnavailable))

	w.explains(worker.Name, diagnosis.WaitingForCloud).says("failing or cannot be reached", "Note: going by what the controller has recorded")
}

func TestExplainWhyMachinesFailed(t *testing.T) {
	w := newWorld(t)
	w.Cloud.NoCapacity("", "bx2-8x32")
	failed := cluster.InPhase(machinev1.PhaseFailed)
	w.Create(w.MachineSet("typo", 1, misspeltImage))
	typo := w.AwaitMachines(1, failed)[0]
	large := w.Worker("large", func(s *cluster.Spec) { s.Profile = "bx2-8x32" })
	large.Annotations = map[string]string{"ibmcloud.machine.openshift.io/join-deadline": "2s"}
	w.Create(large)

	w.explains(typo.Name, diagnosis.Failed).says("image:", w.Installed.Image.Name+"x", "InvalidConfiguration", "edit machinesets", "delete machines").omits("etcd")
	w.AwaitMachine(large.Name, failed)
	w.explains(large.Name, diagnosis.Failed).says("cannot_start_capacity", "fallbackProfiles", "Reason NoCapacity")
}

func TestExplainALostInstanceInTheProvidersWords(t *testing.T) {
	w := newWorld(t)
	worker := w.launch(w.Worker("a"), running())
	w.Must(w.Cloud.DeleteServer(worker.Name))
	w.explains(worker.Name, diagnosis.Failed).says("no longer exists in IBM Cloud", "InstanceMissing")

	w.Must(w.Controllers()[0].Restart(t.Context()))
	w.AwaitMachine(worker.Name, cluster.InPhase(machinev1.PhaseFailed))
	w.explains(worker.Name, diagnosis.Failed).says("no longer exists in IBM Cloud").omits("about to fail")
}

func TestAdviceToDeleteAMasterComesAfterTheEtcdWarning(t *testing.T) {
	w := newWorld(t)
	master := w.Master("master-3", misspeltImage)
	// Only its user data gives this one away.
	delete(master.Labels, cluster.RoleLabel)
	delete(master.Labels, cluster.TypeLabel)
	w.launch(master, cluster.InPhase(machinev1.PhaseFailed))

	for _, text := range []result{w.explains(master.Name, diagnosis.Failed), w.plugin("explain")} {
		text.says("quorum", "etcd backup", "cluster-backup.sh", "Failed")
		if before, _, _ := strings.Cut(text.stdout, "cluster-backup.sh"); strings.Contains(before, "delete") {
			t.Errorf("a deletion is advised before the warning:\n%s", text.stdout)
		}
	}
	w.explains(master.Name, diagnosis.Failed).says("cluster-backup.sh", "delete machines.machine.openshift.io "+master.Name)
}
