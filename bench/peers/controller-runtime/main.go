// The cache baseline in Go: typed pods in controller-runtime's cache, without managedFields.
// It answers the commands that bench/cache/subject.ts describes.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

var (
	ctx     = context.Background()
	pods    cache.Cache
	updates atomic.Int64
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func sync() int64 {
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.QPS = -1
	pods = must(cache.New(config, cache.Options{DefaultTransform: cache.TransformStripManagedFields()}))
	informer := must(pods.GetInformer(ctx, &corev1.Pod{}))
	must(informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(previous, current any) {
		if previous.(*corev1.Pod).ResourceVersion != current.(*corev1.Pod).ResourceVersion {
			updates.Add(1)
		}
	}}))
	go func() { check(pods.Start(ctx)) }()
	pods.WaitForCacheSync(ctx)
	return 0
}

func heap() int64 {
	// The second collection empties what the first moved out of sync.Pool.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func digest() (sum int64) {
	var list corev1.PodList
	check(pods.List(ctx, &list, client.UnsafeDisableDeepCopy))
	for _, pod := range list.Items {
		text := fmt.Sprintln(pod.Namespace, pod.Name, pod.ResourceVersion, pod.Spec.Containers[0].Image, pod.Status.PodIP)
		sum += int64(crc32.ChecksumIEEE([]byte(text)))
	}
	return sum
}

func main() {
	ctrllog.SetLogger(logr.Discard())
	commands := map[string]func() int64{
		"ready": func() int64 { return 0 }, "sync": sync, "heap": heap, "digest": digest, "updates": updates.Load,
		"mirror": mirror, "runs": runs.Load,
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		check(json.NewEncoder(os.Stdout).Encode(commands[lines.Text()]()))
	}
}
