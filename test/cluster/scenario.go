package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Shared is one cluster for all of a package's tests. It is started by the
// first that needs it. The zero value is ready to use.
type Shared struct {
	// Parallel is the default of go test's -parallel flag, and is itself 16 by
	// default. Scenarios mostly wait, so the number of cores is no guide.
	Parallel int

	once    sync.Once
	cluster *Cluster
	err     error
}

// Run runs the tests, stops the cluster and returns the exit code for TestMain.
func (s *Shared) Run(m *testing.M) int {
	parallel := 16
	if s.Parallel > 0 {
		parallel = s.Parallel
	}
	// The command line is parsed later, by m.Run, and so wins.
	err := flag.Set("test.parallel", strconv.Itoa(parallel))
	code := m.Run()
	if s.cluster != nil {
		err = errors.Join(err, s.cluster.Stop())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// Cluster returns the running cluster, or fails the test.
func (s *Shared) Cluster(t testing.TB) *Cluster {
	t.Helper()
	s.once.Do(func() { s.cluster, s.err = Start(context.Background()) })
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.cluster
}

// Scenario is a world that belongs to one test. Its own methods fail the test
// where a World's return errors, so call them from the test's goroutine.
type Scenario struct {
	*World
	t testing.TB
}

// Scenario makes a world that is closed when the test ends. A data race or a
// panic in a controller fails the test. A failed test logs its Machines and the
// end of each controller's log, and saves the whole log in ARTIFACT_DIR if set.
func (s *Shared) Scenario(t testing.TB, options WorldOptions) *Scenario {
	t.Helper()
	world, err := s.Cluster(t).NewWorld(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	scenario := &Scenario{World: world, t: t}
	t.Cleanup(func() {
		if t.Failed() {
			scenario.report()
		}
		if err := world.Close(); err != nil {
			t.Error(err)
		}
	})
	return scenario
}

func (s *Scenario) report() {
	machines, _ := s.Machines(context.Background())
	for _, machine := range machines[:min(len(machines), 10)] {
		s.t.Log(Describe(&machine))
	}
	for i, controller := range s.Controllers() {
		s.t.Logf("the log of controller %d ends:\n%s", i, controller.LogTail(40))
		if dir := os.Getenv("ARTIFACT_DIR"); dir != "" {
			path := filepath.Join(dir, fmt.Sprintf("%s-%d.log", strings.ReplaceAll(s.t.Name(), "/", "-"), i))
			if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(path, []byte(controller.Log()), 0o644)); err != nil {
				s.t.Log(err)
			}
		}
	}
}

// For returns the same world for a subtest, which its methods then fail.
func (s *Scenario) For(t testing.TB) *Scenario { return &Scenario{World: s.World, t: t} }

// Must fails the test on an error.
func (s *Scenario) Must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Run starts a controller.
func (s *Scenario) Run(options ControllerOptions) *Controller {
	s.t.Helper()
	controller, err := s.StartController(options)
	s.Must(err)
	return controller
}

// Proxy starts a proxy for a controller to use.
func (s *Scenario) Proxy() *Proxy {
	s.t.Helper()
	proxy, err := s.NewProxy()
	s.Must(err)
	return proxy
}

// Binary returns the path of a command under cmd/.
func (s *Scenario) Binary(name string) string {
	s.t.Helper()
	path, err := s.cluster.Binary(name)
	s.Must(err)
	return path
}

// Create creates objects.
func (s *Scenario) Create(objects ...client.Object) {
	s.t.Helper()
	s.Must(s.cluster.create(s.t.Context(), objects...))
}

// Delete asks for objects to be deleted, and does not wait for finalizers.
func (s *Scenario) Delete(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		s.Must(s.Client.Delete(s.t.Context(), object))
	}
}

// Update reads an object, has it edited and writes it, until there is no conflict.
func (s *Scenario) Update(object client.Object, edit func()) {
	s.t.Helper()
	s.update(object, edit, func() error { return s.Client.Update(s.t.Context(), object) })
}

// UpdateStatus is Update for an object's status.
func (s *Scenario) UpdateStatus(object client.Object, edit func()) {
	s.t.Helper()
	s.update(object, edit, func() error { return s.Client.Status().Update(s.t.Context(), object) })
}

func (s *Scenario) update(object client.Object, edit func(), write func() error) {
	s.t.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 100
	s.Must(retry.RetryOnConflict(backoff, func() error {
		if err := s.Client.Get(s.t.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		edit()
		return write()
	}))
}

// Machine reads a Machine, live.
func (s *Scenario) Machine(name string) *machinev1.Machine {
	s.t.Helper()
	machine := &machinev1.Machine{}
	s.Must(s.Client.Get(s.t.Context(), s.Key(name), machine))
	return machine
}

// Events returns the events about an object. Repeats are folded into a Count.
func (s *Scenario) Events(name string) []corev1.Event {
	s.t.Helper()
	var events corev1.EventList
	s.Must(s.Client.List(s.t.Context(), &events, client.InNamespace(s.Namespace), client.MatchingFields{"involvedObject.name": name}))
	return events.Items
}

// Eventually waits, with Patience, for a check to pass.
func (s *Scenario) Eventually(check func() error) {
	s.t.Helper()
	s.Must(Until(s.t.Context(), Patience, check))
}

// Consistently wants a check to keep passing for a while.
func (s *Scenario) Consistently(duration time.Duration, check func() error) {
	s.t.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(pollInterval) {
		s.Must(check())
	}
	s.Must(check())
}

// AwaitMachine waits for a Machine to pass all checks at once, and returns it.
func (s *Scenario) AwaitMachine(name string, checks ...MachineCheck) *machinev1.Machine {
	s.t.Helper()
	machine := &machinev1.Machine{}
	s.Eventually(func() error {
		// The cache makes polling cheap, and the live read makes the answer current.
		for _, reader := range []client.Reader{s.cluster.Cache, s.Client} {
			machine = &machinev1.Machine{}
			if err := reader.Get(s.t.Context(), s.Key(name), machine); err != nil {
				return err
			}
			if err := checkAll(machine, checks); err != nil {
				return err
			}
		}
		return nil
	})
	return machine
}

// AwaitMachines waits for the world to have just so many Machines, each passing
// all checks, and returns them in order of name.
func (s *Scenario) AwaitMachines(count int, checks ...MachineCheck) (machines []machinev1.Machine) {
	s.t.Helper()
	s.Eventually(func() (err error) {
		if err := s.CheckMachines(s.t.Context(), count, checks...); err != nil {
			return err
		}
		if machines, err = s.Machines(s.t.Context()); err != nil {
			return err
		}
		return checkFleet(machines, count, checks)
	})
	return machines
}

// AwaitGone waits for an object not to exist.
func (s *Scenario) AwaitGone(object client.Object) {
	s.t.Helper()
	s.Eventually(func() error {
		err := s.Client.Get(s.t.Context(), client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		default:
			return fmt.Errorf("%T %s still exists", object, object.GetName())
		}
	})
}
