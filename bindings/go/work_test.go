package cushim_test

import (
	"bytes"
	"errors"
	"log"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"weak"

	"cushim"
	"cushim/generated/cuda"
)

func TestEventsOrderStreams(t *testing.T) {
	gpu := open(t)
	first, second := must(gpu.NewStream()), must(gpu.NewStream())
	gate := make(chan struct{})
	start := must(first.Record())
	check(first.Call(func() { <-gate }))
	end := must(first.Record())
	check(second.Wait(end))
	after := must(second.Record())
	if must(after.Done()) {
		t.Error("the second stream did not wait")
	}
	close(gate)
	check(after.Synchronize())
	if !must(end.Done()) || must(end.Since(start)) < 0 {
		t.Error("the first stream did not finish")
	}
}

func TestACallbackMayCollectAndClose(t *testing.T) {
	gpu := open(t)
	stream, buffer := must(gpu.NewStream()), must(cushim.Alloc[byte](gpu, 1))
	check(stream.Call(func() {
		runtime.GC()
		check(buffer.Close())
	}))
	check(stream.Synchronize())
	wantError(t, buffer.Write(nil), cushim.ErrClosed)
}

func TestAPanicStopsAtTheBoundary(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	stream, done := must(open(t).NewStream()), make(chan struct{})
	check(stream.Call(func() { panic("on purpose") }))
	check(stream.Call(func() { close(done) }))
	<-done
	if !strings.Contains(logged.String(), "panic in a callback: on purpose") {
		t.Errorf("the log has %q", &logged)
	}
}

func TestOnLog(t *testing.T) {
	open(t)
	if !cuda.Has("cuLogsRegisterCallback") {
		t.Skip("this driver has no log")
	}
	var heard atomic.Int32
	subscription := must(cushim.OnLog(func(level cuda.CUlogLevel, message string) {
		if level == cuda.CU_LOG_LEVEL_ERROR && strings.Contains(message, "CUDA_ERROR_INVALID_DEVICE") {
			heard.Add(1)
		}
	}))
	for range 2 {
		_, err := cushim.Open(99)
		wantError(t, err, cuda.CUDA_ERROR_INVALID_DEVICE)
		check(subscription.Close())
	}
	if heard.Load() != 1 {
		t.Errorf("heard %d failures", heard.Load())
	}
}

func TestAGraphKeepsItsSlices(t *testing.T) {
	gpu := open(t)
	stream, x := must(gpu.NewStream()), must(cushim.Alloc[float32](gpu, 64))
	var source weak.Pointer[[64]float32]
	graph := must(gpu.Capture(func(s *cushim.Stream) error {
		values := &[64]float32{1, 2}
		source = weak.Make(values)
		return x.WriteAsync(s, values[:])
	}))
	check(cushim.Flush())
	runtime.GC()
	if source.Value() == nil {
		t.Fatal("the slice was collected")
	}
	check(graph.Launch(stream))
	wantValues(t, must(x.Read())[:2], 1, 2)
	settle(t, "the graph and then the slice are collected", func() bool { return source.Value() == nil })
}

func TestACaptureEndsHoweverItFails(t *testing.T) {
	gpu := open(t)
	refusal := errors.New("on purpose")
	_, err := gpu.Capture(func(*cushim.Stream) error { return refusal })
	wantError(t, err, refusal)
	_, err = gpu.Capture(func(s *cushim.Stream) error {
		_ = s.Synchronize()
		return nil
	})
	wantError(t, err, cuda.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
	func() {
		defer func() { wantError(t, recover().(error), refusal) }()
		must(gpu.Capture(func(*cushim.Stream) error { panic(refusal) }))
	}()
	check(gpu.Synchronize())
}

func TestACaptureMayAllocate(t *testing.T) {
	gpu := open(t)
	result := make([]float32, 1)
	graph := must(gpu.Capture(func(s *cushim.Stream) error {
		return must(cushim.Upload(gpu, []float32{5})).ReadAsync(s, result)
	}))
	stream := must(gpu.NewStream())
	check(errors.Join(graph.Launch(stream), stream.Synchronize()))
	wantValues(t, result, 5)
}

func TestWorkKeepsTheBuffersOfAnotherDevice(t *testing.T) {
	needSimulator(t)
	gpu, other := open(t), must(cushim.Open(1))
	_, scale := loadScale(gpu)
	stream, gate := must(gpu.NewStream()), make(chan struct{})
	copied, scaled := must(cushim.Alloc[float32](other, 1)), must(cushim.Alloc[float32](other, 1))
	check(stream.Call(func() { <-gate }))
	check(copied.WriteAsync(stream, []float32{1}))
	check(scale.Launch(cushim.Threads(1).On(stream), scaled, float32(2), int32(0)))
	check(errors.Join(copied.Close(), scaled.Close()))
	if live := cushim.Live().Allocations; live != 2 {
		t.Errorf("%d allocations are left for the queued work", live)
	}
	close(gate)
	check(stream.Synchronize())
}
