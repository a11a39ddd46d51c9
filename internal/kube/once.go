package kube

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ReadOnce returns a reader that answers a repeated read as it did the first,
// so that a thousand Machines cost one listing of the Nodes. The answers share
// their memory, and must not be edited.
func ReadOnce(reader client.Reader) client.Reader {
	return &onceReader{reader: reader, reads: map[string]func() (runtime.Object, error){}}
}

type onceReader struct {
	reader client.Reader

	mu    sync.Mutex
	reads map[string]func() (runtime.Object, error)
}

func (r *onceReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return r.once(object, key.String(), func() error { return r.reader.Get(ctx, key, object, options...) })
}

func (r *onceReader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	wanted := (&client.ListOptions{}).ApplyOptions(options)
	return r.once(list, wanted.Namespace+" "+wanted.AsListOptions().String(), func() error { return r.reader.List(ctx, list, options...) })
}

func (r *onceReader) once(into runtime.Object, request string, read func() error) error {
	key := fmt.Sprintf("%T %s %s", into, untypedKind(into), request)
	r.mu.Lock()
	if r.reads[key] == nil {
		r.reads[key] = sync.OnceValues(func() (runtime.Object, error) {
			err := read()
			return into.DeepCopyObject(), err
		})
	}
	answer := r.reads[key]
	r.mu.Unlock()

	object, err := answer()
	if err == nil {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(object).Elem())
	}
	return err
}

// untypedKind tells apart the objects that share one Go type.
func untypedKind(object runtime.Object) string {
	if _, untyped := object.(runtime.Unstructured); untyped {
		return object.GetObjectKind().GroupVersionKind().String()
	}
	return ""
}
