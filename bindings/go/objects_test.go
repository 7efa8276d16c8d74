package cushim_test

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"

	"cushim"
	"cushim/generated/cuda"
	"cushim/internal/simulator"
)

func TestClosedObjectsAreErrors(t *testing.T) {
	gpu := open(t)
	buffer := must(cushim.Upload(gpu, []float32{1, 2}))
	check(gpu.Close())
	wantValues(t, must(buffer.Read()), 1, 2)
	wantError(t, gpu.Synchronize(), cushim.ErrClosed)
	check(buffer.Close())
	check(buffer.Close())
	wantError(t, buffer.Write(nil), cushim.ErrClosed)
}

func TestAClosedContextResetsNothing(t *testing.T) {
	old := open(t)
	check(old.Close())
	buffer := must(cushim.Upload(must(cushim.Open(0)), []float32{1}))
	wantError(t, old.Reset(), cushim.ErrClosed)
	wantValues(t, must(buffer.Read()), 1)
}

func TestCloseDuringACallIsPutOff(t *testing.T) {
	needSimulator(t)
	buffer := must(cushim.Upload(open(t), []float32{1, 2}))
	read := make(chan []float32)
	resume := simulator.Hold("cuMemcpyDtoH", func() { read <- must(buffer.Read()) })
	check(buffer.Close())
	if live := cushim.Live().Allocations; live != 1 {
		t.Errorf("%d allocations during the copy", live)
	}
	resume()
	wantValues(t, <-read, 1, 2)
}

func TestCloseOfAnArgumentIsPutOff(t *testing.T) {
	needSimulator(t)
	gpu := open(t)
	_, scale := loadScale(gpu)
	x := must(cushim.Alloc[float32](gpu, 1))
	launched := make(chan error)
	resume := simulator.Hold("cuLaunchKernel", func() {
		launched <- scale.Launch(cushim.Threads(1), x, float32(2), int32(1))
	})
	check(x.Close())
	resume()
	check(<-launched)
	check(must(cushim.Open(0)).Synchronize())
}

func TestDoKeepsItsContextAcrossBlocking(t *testing.T) {
	gpu := open(t)
	together(func(int) {
		check(gpu.Do(func(own cuda.CUcontext) error {
			for range 100 {
				runtime.Gosched()
				var current cuda.CUcontext
				if check(cuda.CuCtxGetCurrent(&current)); current != own {
					t.Errorf("the current context is %#x", current)
					break
				}
			}
			return nil
		}))
	})
}

func TestAdoptOwnsAnyKind(t *testing.T) {
	gpu := open(t)
	var array cuda.CUarray
	var ref cuda.Cushim_ref
	shape := cuda.CUDA_ARRAY_DESCRIPTOR{Width: 8, Height: 4, Format: cuda.CU_AD_FORMAT_FLOAT, NumChannels: 1}
	check(gpu.Do(func(cuda.CUcontext) error { return cuda.CuArrayCreate_owned(&array, &shape, &ref) }))
	var got cuda.CUDA_ARRAY_DESCRIPTOR
	check(cushim.Adopt[cuda.CUarray](ref).Do(func(array cuda.CUarray) error {
		return cuda.CuArrayGetDescriptor(&got, array)
	}))
	if got != shape {
		t.Errorf("got %+v", got)
	}
}

func TestBadBuffers(t *testing.T) {
	gpu := open(t)
	_, err := cushim.Alloc[struct{ name [2]string }](gpu, 1)
	wantText(t, err, "more than numbers")
	_, err = cushim.Alloc[float32](gpu, -1)
	wantText(t, err, "cannot have -1 elements")
	_, err = cushim.Alloc[float32](gpu, math.MaxInt/2+2)
	wantText(t, err, "cannot have")
	empty := must(cushim.Upload(gpu, []float32{}))
	wantValues(t, must(empty.Read()))
	wantText(t, empty.Write([]float32{1}), "has 1 elements, and the buffer only 0")
}

func TestAFullDeviceRunsTheCollector(t *testing.T) {
	needSimulator(t)
	const block = 1 << 20
	simulator.SetMemory(4 * block)
	defer simulator.SetMemory(16 << 30)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	gpu := open(t)
	for range 100 {
		must(cushim.Alloc[byte](gpu, block))
	}
	_, err := cushim.Alloc[byte](gpu, 5*block)
	wantError(t, err, cuda.CUDA_ERROR_OUT_OF_MEMORY)
	wantText(t, err, "live")
}
