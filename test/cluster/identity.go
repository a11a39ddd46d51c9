package cluster

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// connect gives a world its way to the API server. A cluster has one
// Infrastructure, and the product takes its identity from there, so all but the
// primary world go through a proxy that shows them their own.
func (w *World) connect() (err error) {
	if w.ClusterID != InfrastructureName {
		if w.proxy, err = w.NewProxy(); err != nil {
			return err
		}
	}
	server, ca := w.endpoint(nil)
	w.Config = &rest.Config{
		Host: server, BearerToken: w.cluster.adminToken, TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	w.Kubeconfig, err = w.KubeconfigThrough(nil)
	return err
}

// KubeconfigThrough writes an administrator's kubeconfig that uses a proxy, and
// returns its path.
func (w *World) KubeconfigThrough(proxy *Proxy) (string, error) {
	return w.writeKubeconfig(proxy, w.cluster.adminToken)
}

// endpoint is that of a proxy, or the world's usual one for nil.
func (w *World) endpoint(proxy *Proxy) (server string, ca []byte) {
	if proxy == nil {
		proxy = w.proxy
	}
	if proxy == nil {
		return w.cluster.Config.Host, w.cluster.Config.CAData
	}
	return proxy.server.URL, proxy.ca()
}

func (w *World) writeKubeconfig(proxy *Proxy, token string) (string, error) {
	path, err := w.newFile("kubeconfig-*")
	if err != nil {
		return "", err
	}
	name := w.ClusterID
	server, ca := w.endpoint(proxy)
	return path, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: w.Namespace}},
		CurrentContext: name,
	}, path)
}

// showIdentity puts the world's cluster id in a reply about the Infrastructure.
// It goes by lines, since that is how watch events come.
func (w *World) showIdentity(response *http.Response) {
	if !strings.Contains(response.Request.URL.Path, "/infrastructures") {
		return
	}
	editBody(response, func(from io.Reader, to io.Writer) error {
		for lines := bufio.NewReader(from); ; {
			line, readErr := lines.ReadBytes('\n')
			if _, err := to.Write(bytes.ReplaceAll(line, []byte(InfrastructureName), []byte(w.ClusterID))); err != nil {
				return err
			}
			if readErr != nil {
				return readErr
			}
		}
	})
}

// editBody passes a reply through a function, which ends it by returning io.EOF.
func editBody(response *http.Response, edit func(from io.Reader, to io.Writer) error) {
	body := response.Body
	reader, writer := io.Pipe()
	response.Body, response.ContentLength = reader, -1
	response.Header.Del("Content-Length")
	go func() {
		defer body.Close()
		writer.CloseWithError(edit(body, writer))
	}()
}
