// A stand-in for a kubelet, built on Kubernetes' own streaming server. Its containers are this machine: a command
// runs here, and a forwarded port is one on loopback. It prints its port, and ends when its standard input does.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"time"

	"k8s.io/apimachinery/pkg/types"
	protocols "k8s.io/apimachinery/pkg/util/remotecommand"
	terminal "k8s.io/client-go/tools/remotecommand"
	"k8s.io/kubelet/pkg/cri/streaming/portforward"
	"k8s.io/kubelet/pkg/cri/streaming/remotecommand"
	exit "k8s.io/utils/exec"
)

type machine struct{}

func (machine) ExecInContainer(ctx context.Context, _ string, _ types.UID, _ string, argv []string, in io.Reader,
	out, errOut io.WriteCloser, _ bool, _ <-chan terminal.TerminalSize, _ time.Duration) error {
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Stdin, command.Stdout, command.Stderr = in, out, errOut
	err := command.Run()
	if failure := (*exec.ExitError)(nil); errors.As(err, &failure) {
		return exit.CodeExitError{Err: err, Code: failure.ExitCode()}
	}
	return err
}

func (machine) PortForward(_ context.Context, _ string, _ types.UID, port int32, stream io.ReadWriteCloser) error {
	conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return err
	}
	go func() {
		io.Copy(conn, stream)
		conn.Close()
	}()
	io.Copy(stream, conn)
	return nil
}

func main() {
	http.HandleFunc("/exec/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		options, err := remotecommand.NewOptions(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		remotecommand.ServeExec(w, r, machine{}, r.PathValue("pod"), "", r.PathValue("container"),
			r.URL.Query()["command"], options, time.Hour, time.Minute, protocols.SupportedStreamingProtocols)
	})
	http.HandleFunc("/portForward/{namespace}/{pod}", func(w http.ResponseWriter, r *http.Request) {
		options, err := portforward.NewV4Options(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		portforward.ServePortForward(w, r, machine{}, r.PathValue("pod"), "", options, time.Hour, time.Minute,
			portforward.SupportedProtocols)
	})
	server := httptest.NewTLSServer(http.DefaultServeMux)
	fmt.Println(server.Listener.Addr().(*net.TCPAddr).Port)
	io.Copy(io.Discard, os.Stdin)
}
