// The reconcile baseline in Go: the mirror controller as kubebuilder would have it, with plain cached reads,
// CreateOrUpdate, and a status that is written only when it differs.
package main

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type Mirror struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		ServiceAccountName string `json:"serviceAccountName"`
		From               struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"from"`
	} `json:"spec"`
	Status struct {
		Keys int `json:"keys"`
	} `json:"status"`
}

type MirrorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Mirror `json:"items"`
}

func (mirror *Mirror) DeepCopyObject() runtime.Object {
	clone := *mirror
	mirror.ObjectMeta.DeepCopyInto(&clone.ObjectMeta)
	return &clone
}

func (list *MirrorList) DeepCopyObject() runtime.Object {
	clone := *list
	clone.Items = slices.Clone(list.Items)
	for at := range list.Items {
		list.Items[at].ObjectMeta.DeepCopyInto(&clone.Items[at].ObjectMeta)
	}
	return &clone
}

var runs atomic.Int64

type mirrorer struct{ client.Client }

func (c mirrorer) Reconcile(ctx context.Context, mirror *Mirror) (reconcile.Result, error) {
	defer runs.Add(1)
	var source corev1.ConfigMap
	if err := c.Get(ctx, client.ObjectKey(mirror.Spec.From), &source); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	copied := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: mirror.Namespace, Name: mirror.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, c, copied, func() error {
		copied.Data = maps.Clone(source.Data)
		return controllerutil.SetControllerReference(mirror, copied, c.Scheme())
	})
	if err != nil || mirror.Status.Keys == len(source.Data) {
		return reconcile.Result{}, err
	}
	mirror.Status.Keys = len(source.Data)
	return reconcile.Result{}, c.Status().Update(ctx, mirror)
}

func (c mirrorer) readersOf(ctx context.Context, source client.Object) (requests []reconcile.Request) {
	var mirrors MirrorList
	check(c.List(ctx, &mirrors, client.MatchingFields{"from": client.ObjectKeyFromObject(source).String()}))
	for _, mirror := range mirrors.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&mirror)})
	}
	return requests
}

func mirror() int64 {
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.QPS = -1
	scheme := runtime.NewScheme()
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	check(corev1.AddToScheme(scheme))
	scheme.AddKnownTypes(version, &Mirror{}, &MirrorList{})
	metav1.AddToGroupVersion(scheme, version)

	running := must(manager.New(config, manager.Options{Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}}))
	check(running.GetFieldIndexer().IndexField(ctx, &Mirror{}, "from", func(object client.Object) []string {
		return []string{client.ObjectKey(object.(*Mirror).Spec.From).String()}
	}))
	c := mirrorer{running.GetClient()}
	check(builder.ControllerManagedBy(running).
		For(&Mirror{}).
		Owns(&corev1.ConfigMap{}).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(c.readersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 4}).
		Complete(reconcile.AsReconciler(running.GetClient(), c)))
	go func() { check(running.Start(ctx)) }()
	return 0
}
