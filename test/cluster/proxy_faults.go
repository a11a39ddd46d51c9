package cluster

import (
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// RefuseLists answers 500 to every list of a resource, such as "nodes".
func (p *Proxy) RefuseLists(resource string) (allow func()) {
	set := func(refused bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.refused[resource] = refused
	}
	set(true)
	return func() { set(false) }
}

func (p *Proxy) refuses(r *http.Request) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return r.Method == http.MethodGet && p.refused[path.Base(r.URL.Path)]
}

// Backdate shows a Machine as older than it is, since the API server lets nobody
// set a creationTimestamp. Call it before the controller starts.
func (p *Proxy) Backdate(machine string, by time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ages[machine] = by
}

// backdateMachines edits a reply that is a Machine, a list or a stream of watch events.
func (p *Proxy) backdateMachines(response *http.Response) {
	p.mu.Lock()
	wanted := len(p.ages) > 0
	p.mu.Unlock()
	if !wanted || !strings.Contains(response.Request.URL.Path+"/", "/machines/") {
		return
	}
	body := response.Body
	reader, writer := io.Pipe()
	response.Body, response.ContentLength = reader, -1
	response.Header.Del("Content-Length")
	go func() {
		defer body.Close()
		var err error
		for decoder := json.NewDecoder(body); err == nil; {
			var document any
			if err = decoder.Decode(&document); err == nil {
				p.backdateWithin(document)
				err = json.NewEncoder(writer).Encode(document)
			}
		}
		writer.CloseWithError(err)
	}()
}

func (p *Proxy) backdateWithin(document any) {
	object, ok := document.(map[string]any)
	if !ok {
		return
	}
	items, _ := object["items"].([]any)
	for _, inner := range append(items, object["object"]) {
		p.backdateWithin(inner)
	}
	machine := unstructured.Unstructured{Object: object}
	p.mu.Lock()
	defer p.mu.Unlock()
	if by, ok := p.ages[machine.GetName()]; ok {
		machine.SetCreationTimestamp(metav1.NewTime(machine.GetCreationTimestamp().Add(-by)))
	}
}
