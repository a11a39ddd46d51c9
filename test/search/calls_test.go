package search

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mishap is what befalls one of the controller's calls.
type mishap string

const (
	// stopBefore kills the process before the call leaves.
	stopBefore mishap = "stop before"
	// stopAfter kills it once the call has left. The call still takes effect.
	stopAfter mishap = "stop after"
	// loseReply applies the call, and tells the process that it failed.
	loseReply mishap = "lose reply"
	// loseReplyAndStop also kills the process, once it has had time to react.
	loseReplyAndStop mishap = "lose reply and stop"
	// loseRequest fails the call without applying it.
	loseRequest mishap = "lose request"
)

// point is the call that follows skip others like it. An empty route is like all.
type point struct {
	route string
	skip  int
}

var cloudID = regexp.MustCompile(`[^/]{36,}`)

// trap lies in wait for one call.
type trap struct {
	point
	// anyCall lets reads count too.
	anyCall bool
	mishap  mishap
	// stall holds the call up, so that what was read before it grows old.
	stall time.Duration
	// meanwhile happens just before the call, and afterwards just after it.
	meanwhile, afterwards func()
}

var errConnectionLost = errors.New("connection lost")

// call is the one way out of a process, so a dead one has no effect and no
// write escapes the recording.
func (p *process) call(ctx context.Context, what string, send func(context.Context) error) error {
	w := p.world
	sprung := p.spring(what)
	if !sleep(ctx, sprung.stall) || p.ctx.Err() != nil {
		return errConnectionLost
	}
	if sprung.afterwards != nil {
		defer w.do(sprung.afterwards)
	}
	switch sprung.mishap {
	case stopBefore:
		w.do(p.crash)
	case stopAfter:
		w.do(p.crash)
		inFlight, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		_ = send(inFlight)
	case loseReply:
		_ = send(ctx)
	case loseReplyAndStop:
		_ = send(ctx)
		w.after(500*time.Millisecond, p.crash)
	case loseRequest:
	default:
		return send(ctx)
	}
	return errConnectionLost
}

// spring records a call, and returns the trap that it sets off, if any.
func (p *process) spring(what string) trap {
	w := p.world
	defer w.lock()()
	if p.ctx.Err() != nil {
		return trap{}
	}
	isWrite := !strings.HasPrefix(what, "GET ") && !strings.HasSuffix(what, "/token")
	if isWrite {
		w.onStage()
		w.note("write: %s", what)
		what = cloudID.ReplaceAllString(what, "id")
		w.writes, w.activeAt = append(w.writes, what), time.Now()
	}
	if w.trap == nil || (!isWrite && !w.trap.anyCall) || (w.trap.route != "" && w.trap.route != what) {
		return trap{}
	}
	if w.trap.skip--; w.trap.skip >= 0 {
		return trap{}
	}
	sprung := *w.trap
	w.trap, w.disturbedAt = nil, time.Now()
	w.note("%s is trapped: %q, stalled for %s", what, sprung.mishap, sprung.stall)
	if sprung.meanwhile != nil {
		sprung.meanwhile()
	}
	return sprung
}

// crash kills the process, and starts another soon unless it was deposed.
// The caller holds the mutex.
func (p *process) crash() {
	if w := p.world; p.ctx.Err() == nil {
		p.kill()
		w.note("the controller dies")
		w.disturbedAt = time.Now()
		if p == w.process {
			w.after(time.Second, w.startProcess)
		}
	}
}

func (p *process) callCluster(ctx context.Context, what string, serve func(*pass) error) error {
	return p.call(ctx, what, func(ctx context.Context) error {
		if !sleep(ctx, clusterLatency) {
			return ctx.Err()
		}
		defer p.world.lock()()
		during := p.world.passOf(ctx)
		during.read[what] = true
		if what == "GET NodeList" {
			p.world.nodesListedAt = time.Now()
		}
		return serve(during)
	})
}

type cloudTransport struct{ *process }

func (t cloudTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body = must(io.ReadAll(request.Body))
		_ = request.Body.Close()
	}
	w, what := t.world, request.Method+" "+request.URL.Path
	var response *http.Response
	err := t.call(request.Context(), what, func(ctx context.Context) (err error) {
		w.do(func() {
			during := w.passOf(ctx)
			if request.Method == http.MethodGet {
				during.read[path.Base(request.URL.Path)] = true
			} else {
				w.judgeCloudWrite(during, request.Method, request.URL.Path, body)
			}
		})
		sent := request.Clone(ctx)
		sent.Body = io.NopCloser(bytes.NewReader(body))
		response, err = w.cloud.Transport().RoundTrip(sent) //nolint:bodyclose // It is the caller's, or else only memory.
		if err == nil && response.StatusCode == http.StatusTooManyRequests {
			w.do(func() { w.unreadableFor(0) })
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

type recorder struct {
	record.EventRecorder
	p *process
}

func (r recorder) Event(object runtime.Object, _, reason, message string) {
	w, name := r.p.world, object.(client.Object).GetName()
	defer w.lock()()
	if r.p.ctx.Err() == nil {
		w.note("event on %s: %s: %s", name, reason, message)
		w.activeAt = time.Now()
		w.lives[name].announcedAt = time.Now()
		w.lives[name].warnedOfMember = w.lives[name].warnedOfMember || reason == "PoolMemberNotRemoved"
	}
}

func (r recorder) Eventf(object runtime.Object, eventType, reason, format string, args ...any) {
	r.Event(object, eventType, reason, fmt.Sprintf(format, args...))
}

// logSink keeps the lines that give a reason.
type logSink struct {
	p       *process
	machine string
}

func (logSink) Init(logr.RuntimeInfo)          {}
func (logSink) Enabled(level int) bool         { return level == 0 }
func (logSink) Error(error, string, ...any)    {}
func (s logSink) WithName(string) logr.LogSink { return s }

func (s logSink) WithValues(pairs ...any) logr.LogSink {
	if i := slices.Index(pairs, "name"); i >= 0 {
		s.machine = fmt.Sprint(pairs[i+1])
	}
	return s
}

func (s logSink) Info(_ int, message string, pairs ...any) {
	i := slices.Index(pairs, "reason")
	if i < 0 || s.p.ctx.Err() != nil {
		return
	}
	w := s.p.world
	defer w.lock()()
	w.note("log on %s: %s %v", s.machine, message, pairs)
	if life := w.lives[s.machine]; life != nil && fmt.Sprint(pairs[i+1]) != "" {
		life.loggedAt = time.Now()
	}
}

// sleep reports whether the context outlived the wait.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
