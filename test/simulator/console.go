package simulator

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"time"

	"github.com/coder/websocket"
	"k8s.io/utils/ptr"
)

const consoleTokenLifetime = 3 * time.Minute

// ConsoleUse is what has been done with a server's serial console.
type ConsoleUse struct {
	// Sessions counts the sockets that were opened, and Evictions those that put another out.
	Sessions, Evictions int
	// Typed is all that they sent.
	Typed string
}

type console struct {
	ConsoleUse
	// token is the only valid one, and works once.
	token   string
	expires time.Time
	force   bool
	session *session
}

type session struct{ end context.CancelFunc }

// GrantConsole gives a key the Console Administrator role, which none has at first.
func (c *Cloud) GrantConsole(apiKey string) (revoke func()) {
	return replace(c, func() *bool {
		if c.keys[apiKey] == nil {
			badSeed("no such API key")
		}
		return &c.keys[apiKey].console
	}, func(bool) bool { return true })
}

// OccupyConsole has somebody else open a server's one session.
func (c *Cloud) OccupyConsole(idOrName string) (leave func()) {
	defer c.lock()()
	s, other := c.seededServer(idOrName), &session{end: func() {}}
	s.console.session = other
	return func() { c.leaveConsole(s, other) }
}

// ConsoleUse returns what has been done with a server's console.
func (c *Cloud) ConsoleUse(idOrName string) ConsoleUse {
	defer c.lock()()
	return c.seededServer(idOrName).console.ConsoleUse
}

func (c *Cloud) leaveConsole(s *server, leaving *session) {
	defer c.lock()()
	if s.console.session == leaving {
		s.console.session = nil
	}
}

func (s *server) isPoweredOn() bool { return s.status() == Starting || s.status() == Running }

func consoleBusy() *refusal {
	return refuse(http.StatusConflict, "conflict", "The serial console is in use by another session.")
}

func (c *Cloud) issueConsoleToken(r *call, e *entry) reply {
	request, refused := decode[struct {
		Type  *string `json:"console_type"`
		Force bool    `json:"force"`
	}](r.body)
	s, key := e.server, c.keys[r.caller.apiKey]
	switch {
	case key == nil || !key.console:
		refused = refuse(http.StatusForbidden, "not_authorized", "The request is not authorized.")
	case refused != nil:
	case ptr.Deref(request.Type, "") != "serial":
		refused = badField("console_type", "only the serial console is simulated.")
	case !s.isPoweredOn() && (s.Kind == Virtual || s.status() != Stopped):
		return conflict(s, "connect")
	case s.console.session != nil && !request.Force && c.settings.ConsoleBusyAtToken:
		refused = consoleBusy()
	}
	if refused != nil {
		return refused.reply()
	}
	s.console.token, s.console.expires, s.console.force = c.hexID(), c.now.Add(consoleTokenLifetime), request.Force

	// Unlike other links, this one is followed, so it leads back to where the caller found the cloud.
	query := url.Values{"access_token": {s.console.token}, "version": r.query["version"], "generation": {"2"}}
	socket := url.URL{Scheme: "ws", Host: r.Host, Path: path.Dir(r.URL.Path) + "/console", RawQuery: query.Encode()}
	if r.TLS != nil {
		socket.Scheme = "wss"
	}
	return respond(http.StatusOK, document{
		"access_token": s.console.token, "href": socket.String(), "console_type": "serial", "force": request.Force,
		"created_at": timestamp(c.now), "expires_at": timestamp(s.console.expires),
	})
}

// enterConsole spends the token of a socket.
func (c *Cloud) enterConsole(r *http.Request, entering *session) (_ *server, _ *terminal, refused *refusal) {
	defer c.lock()()
	s := c.everServers[r.PathValue("id")]
	if s == nil || s.console.token == "" || s.console.token != r.URL.Query().Get("access_token") || !c.now.Before(s.console.expires) {
		return nil, nil, refuse(http.StatusUnauthorized, "not_authenticated", "The console access token is not valid.")
	}
	s.console.token = ""
	if other := s.console.session; other != nil {
		if !s.console.force {
			return nil, nil, consoleBusy()
		}
		other.end()
		s.console.Evictions++
	}
	s.console.session = entering
	s.console.Sessions++

	screen := &terminal{}
	if s.status() == Running && !c.settings.ConsoleReplays {
		c.print(screen, s)
		screen.flush()
	}
	return s, screen, nil
}

// serveConsole takes no bearer token: the one in its address is all that it needs.
func (c *Cloud) serveConsole(w http.ResponseWriter, r *http.Request) {
	ctx, end := context.WithCancel(r.Context())
	defer end()
	own := &session{end}
	s, screen, refused := c.enterConsole(r, own)
	if refused != nil {
		send(w, &call{Request: r, service: ServiceVPC}, refused.reply(), r.Header.Get("X-Request-Id"))
		return
	}
	defer c.leaveConsole(s, own)
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	defer func() { _ = socket.Close(websocket.StatusNormalClosure, "") }()
	go func() {
		defer end()
		c.recordKeys(context.WithoutCancel(ctx), socket, s)
	}()
	for {
		text, interval, on := c.watchConsole(s, screen)
		if !on || text != "" && socket.Write(ctx, websocket.MessageBinary, []byte(text)) != nil || !c.wait(ctx, interval) {
			return
		}
	}
}

// recordKeys returns when either side closes the socket.
func (c *Cloud) recordKeys(ctx context.Context, socket *websocket.Conn, s *server) {
	for {
		_, keys, err := socket.Read(ctx)
		if err != nil {
			return
		}
		unlock := c.lock()
		s.console.Typed += string(keys)
		unlock()
	}
}

func (c *Cloud) watchConsole(s *server, screen *terminal) (text string, interval time.Duration, poweredOn bool) {
	defer c.lock()()
	c.print(screen, s)
	return screen.flush(), cmp.Or(c.settings.ConsoleInterval, 200*time.Millisecond), s.isPoweredOn()
}
