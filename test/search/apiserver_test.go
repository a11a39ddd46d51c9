package search

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// objectKey needs no namespace, since there is only one.
type objectKey struct{ kind, name string }

func kindOf(object runtime.Object) string { return reflect.TypeOf(object).Elem().Name() }

func keyOf(object client.Object) objectKey { return objectKey{kindOf(object), object.GetName()} }

func (k objectKey) resource() schema.GroupResource { return schema.GroupResource{Resource: k.kind} }

// objects holds values that are never changed, only replaced.
type objects map[objectKey]client.Object

// all returns the objects of one type, by name.
func all[T client.Object](from objects) []T {
	byName := map[string]T{}
	for key, object := range from {
		if typed, ok := object.(T); ok {
			byName[key.name] = typed
		}
	}
	var found []T
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		found = append(found, byName[name])
	}
	return found
}

// change is a watch event. A creation has no was, and a removal no is.
type change struct{ was, is client.Object }

func (c change) applyTo(store objects) {
	if c.is == nil {
		delete(store, keyOf(c.was))
	} else {
		store[keyOf(c.is)] = c.is
	}
}

// apiServer is the part of kube-apiserver's behaviour that the promises rest
// on. It reports each change as it is made, which the caches and the oracle need.
type apiServer struct {
	objects objects
	version int
	changed func(change)
}

func (a *apiServer) machine(name string) *machinev1.Machine {
	machine, _ := a.objects[objectKey{"Machine", name}].(*machinev1.Machine)
	return machine
}

func (a *apiServer) commit(was, is client.Object) {
	a.version++
	if is != nil {
		is.SetResourceVersion(strconv.Itoa(a.version))
	}
	change{was, is}.applyTo(a.objects)
	a.changed(change{was, is})
}

// put creates or overwrites an object. Unlike the real server, it lets one be born old.
func (a *apiServer) put(object client.Object) {
	object.SetUID(types.UID("uid-" + strconv.Itoa(a.version)))
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(metav1.NewTime(time.Now().Truncate(time.Second)))
	}
	a.commit(a.objects[keyOf(object)], object)
}

func (a *apiServer) delete(key objectKey, uid *types.UID) error {
	was := a.objects[key]
	switch {
	case was == nil:
		return apierrors.NewNotFound(key.resource(), key.name)
	case uid != nil && *uid != was.GetUID():
		return apierrors.NewConflict(key.resource(), key.name, errors.New("the UID precondition failed"))
	case len(was.GetFinalizers()) == 0:
		a.commit(was, nil)
	case was.GetDeletionTimestamp() == nil:
		is := was.DeepCopyObject().(client.Object)
		is.SetDeletionTimestamp(new(metav1.NewTime(time.Now().Truncate(time.Second))))
		is.SetGeneration(was.GetGeneration() + 1)
		a.commit(was, is)
	}
	return nil
}

// patch applies a merge patch to a Machine, or to its status.
func (a *apiServer) patch(name string, patch []byte, status bool) (*machinev1.Machine, error) {
	was := a.machine(name)
	if was == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "Machine"}, name)
	}
	return a.update(decode[machinev1.Machine](must(jsonpatch.MergePatch(must(json.Marshal(was)), patch))), status)
}

// update stores a Machine, or its status. One that changes nothing keeps its version.
func (a *apiServer) update(sent *machinev1.Machine, status bool) (*machinev1.Machine, error) {
	key, was := keyOf(sent), a.machine(sent.Name)
	switch {
	case was == nil:
		return nil, apierrors.NewNotFound(key.resource(), key.name)
	case sent.ResourceVersion != was.ResourceVersion:
		return nil, apierrors.NewConflict(key.resource(), key.name, errors.New("the object has been modified"))
	}
	is := was.DeepCopy()
	if sent = sent.DeepCopy(); status {
		is.Status = sent.Status
		is.Status.ProviderStatus = canonical(is.Status.ProviderStatus)
	} else {
		is.Labels, is.Annotations, is.Finalizers, is.Spec = sent.Labels, sent.Annotations, sent.Finalizers, sent.Spec
		is.Spec.ProviderSpec.Value = canonical(is.Spec.ProviderSpec.Value)
		if !equality.Semantic.DeepEqual(was.Spec, is.Spec) {
			is.Generation++
		}
	}
	switch {
	case equality.Semantic.DeepEqual(was, is):
	case is.DeletionTimestamp != nil && len(is.Finalizers) == 0:
		a.commit(was, nil)
	default:
		a.commit(was, is)
	}
	return is, nil
}

// canonical sorts the keys, as storing a custom resource does.
func canonical(raw *runtime.RawExtension) *runtime.RawExtension {
	if raw == nil {
		return nil
	}
	return &runtime.RawExtension{Raw: must(json.Marshal(decode[map[string]any](must(json.Marshal(raw)))))}
}

func decode[T any](data []byte) *T {
	value := new(T)
	return must(value, json.Unmarshal(data, value))
}

// must is for what only a mistake in the harness can fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
