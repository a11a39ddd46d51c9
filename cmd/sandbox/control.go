package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
)

// controlSocket lies beside the sandbox's kubeconfig, so KUBECONFIG says which
// sandbox is meant, and a real cluster's leads nowhere.
func controlSocket(kubeconfig string) string {
	return filepath.Join(filepath.Dir(kubeconfig), "control.sock")
}

// action is something that another terminal can ask of a running sandbox.
type action struct {
	name, argument, summary string
	// fallback stands in for a missing argument.
	fallback string
	do       func(s *sandbox, t *timeline, argument string) (reply string, err error)
}

func actions() []action {
	return []action{
		{"stick", "[COUNT]", "Keep the next instances from reaching the Machine Config Server", "1", (*sandbox).stick},
		{"outage", "[DURATION]", "Make the cloud answer 503 for a while", "1m", (*sandbox).outage},
		{"servers", "", "List the servers in the simulated cloud", "", (*sandbox).servers},
	}
}

func (s *sandbox) stick(t *timeline, argument string) (string, error) {
	count, err := strconv.Atoi(argument)
	if err != nil || count < 1 {
		return "", fmt.Errorf("the count is %q; give a whole number, 1 or more", argument)
	}
	s.StickNext(count)
	what := "the next instance"
	if count > 1 {
		what = fmt.Sprintf("the next %d instances", count)
	}
	return t.note(what + " will never reach the Machine Config Server"), nil
}

func (s *sandbox) outage(t *timeline, argument string) (string, error) {
	duration, err := time.ParseDuration(argument)
	if err != nil || duration <= 0 {
		return "", fmt.Errorf("the duration is %q; give a positive one, such as 90s", argument)
	}
	restore := s.Outage()
	time.AfterFunc(duration, func() {
		restore()
		t.note("the outage is over")
	})
	return t.note(fmt.Sprintf("the cloud is down for %s", duration)), nil
}

func (s *sandbox) servers(*timeline, string) (string, error) {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAME\tID\tSTATUS\tADDRESS\tPROFILE")
	for _, server := range s.Cloud.Servers() {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", server.Name, server.ID, server.Status, server.Address, server.Profile)
	}
	err := table.Flush()
	return strings.TrimSpace(b.String()), err
}

func (s *sandbox) serveControl(t *timeline) (stop func(), err error) {
	listener, err := net.Listen("unix", controlSocket(s.Kubeconfig))
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	for _, a := range actions() {
		mux.HandleFunc("POST /"+a.name, func(w http.ResponseWriter, r *http.Request) {
			reply, err := a.do(s, t, r.FormValue("argument"))
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			fmt.Fprintln(w, reply)
		})
	}
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

func controlCommands() (commands []*cobra.Command) {
	for _, a := range actions() {
		commands = append(commands, &cobra.Command{
			Use:   a.name + " " + a.argument,
			Short: a.summary,
			Args:  cobra.MaximumNArgs(len(strings.Fields(a.argument))),
			RunE: func(cmd *cobra.Command, args []string) error {
				reply, err := ask(os.Getenv("KUBECONFIG"), a.name, append(args, a.fallback)[0])
				fmt.Fprint(cmd.OutOrStdout(), reply)
				return err
			},
		})
	}
	return commands
}

func ask(kubeconfig, name, argument string) (string, error) {
	const remedy = "run `make sandbox` and copy the export lines that it prints"
	if kubeconfig == "" {
		return "", errors.New("KUBECONFIG is not set; " + remedy)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", controlSocket(kubeconfig))
	}
	client := &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}, Timeout: time.Minute}
	response, err := client.PostForm("http://sandbox/"+name, url.Values{"argument": {argument}})
	if err != nil {
		return "", fmt.Errorf("KUBECONFIG is %q, where no sandbox answers; %s", kubeconfig, remedy)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", errors.New(strings.TrimSpace(string(reply)))
	}
	return string(reply), err
}
