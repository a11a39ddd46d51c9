package plugin

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// spy stands between the plugin and the API server.
type spy struct {
	mu       sync.Mutex
	requests map[string]int
}

// spy counts the plugin's requests from now on, and has the lists of Machines edited.
func (w *world) spy(editMachines func([]byte) []byte) *spy {
	config := shared.Cluster(w.t).Config
	target, err := url.Parse(config.Host)
	w.Must(err)
	s := &spy{requests: map[string]int{}}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
			s.mu.Lock()
			defer s.mu.Unlock()
			s.requests[r.In.Method+" "+r.In.URL.RequestURI()]++
		},
		ModifyResponse: func(reply *http.Response) error {
			if editMachines == nil || !strings.HasSuffix(reply.Request.URL.Path, "/machines") {
				return nil
			}
			body, err := io.ReadAll(reply.Body)
			reply.Body.Close()
			reply.Body = io.NopCloser(bytes.NewReader(editMachines(body)))
			return err
		},
	}
	proxy.Transport, err = rest.TransportFor(config)
	w.Must(err)
	server := httptest.NewServer(proxy)
	w.t.Cleanup(server.Close)
	w.flags = append(w.flags, "--server="+server.URL)
	return s
}
