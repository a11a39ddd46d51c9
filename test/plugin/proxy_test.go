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
	mux      *http.ServeMux
}

// serve answers some paths in the API server's place.
func (s *spy) serve(pattern string, handler http.HandlerFunc) { s.mux.Handle(pattern, handler) }

// spy counts the plugin's requests from now on, and has the replies edited whose paths end with a suffix.
func (w *world) spy(suffix string, edit func([]byte) []byte) *spy {
	config := w.Config
	target, err := url.Parse(config.Host)
	w.Must(err)
	s := &spy{requests: map[string]int{}, mux: http.NewServeMux()}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
			s.mu.Lock()
			defer s.mu.Unlock()
			s.requests[r.In.Method+" "+r.In.URL.RequestURI()]++
		},
		ModifyResponse: func(reply *http.Response) error {
			if edit == nil || !strings.HasSuffix(reply.Request.URL.Path, suffix) {
				return nil
			}
			body, err := io.ReadAll(reply.Body)
			reply.Body.Close()
			reply.Body = io.NopCloser(bytes.NewReader(edit(body)))
			reply.Header.Del("Content-Length")
			return err
		},
	}
	proxy.Transport, err = rest.TransportFor(config)
	w.Must(err)
	s.mux.Handle("/", proxy)
	server := httptest.NewServer(s.mux)
	w.t.Cleanup(server.Close)
	w.flags = append(w.flags, "--server="+server.URL)
	return s
}

// garble makes a read fail, in a way that the client does not retry.
func garble([]byte) []byte { return []byte("garbled") }
