// Bench compares a call of the generated package with a bare cgo call of the same driver function.
package main

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>

static int (*get_device)(int *);

static int find(void)
{
    const char *path = getenv("CUSHIM_CUDA_LIBRARY");
    void *driver = dlopen(path ? path : "libcuda.so.1", RTLD_NOW);
    get_device = driver ? dlsym(driver, "cuCtxGetDevice") : NULL;
    return get_device != NULL;
}

static int bare_call(int *device) { return get_device(device); }
*/
import "C"

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"time"

	"cushim"
	"cushim/generated/cuda"
)

var (
	calls  = flag.Int("calls", 20_000, "calls of each kind in a round")
	rounds = flag.Int("rounds", 501, "rounds, whose medians are shown")
)

//go:noinline
func bare(calls int) {
	var device C.int
	for range calls {
		if status := C.bare_call(&device); status != 0 {
			log.Fatal(cuda.CUresult(status))
		}
	}
}

//go:noinline
func shimmed(calls int) {
	var device cuda.CUdevice
	for range calls {
		if err := cuda.CuCtxGetDevice(&device); err != nil {
			log.Fatal(err)
		}
	}
}

func nanoseconds(loop func(int)) float64 {
	start := time.Now()
	loop(*calls)
	return float64(time.Since(start)) / float64(*calls)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// Short rounds take turns, so that both kinds meet the same disturbances.
func compare(cuda.CUcontext) error {
	var bares, shims, ratios []float64
	for range *rounds {
		b, s := nanoseconds(bare), nanoseconds(shimmed)
		bares, shims, ratios = append(bares, b), append(shims, s), append(ratios, s/b)
	}
	fmt.Printf("cuCtxGetDevice: bare cgo %.1f ns, cushim %.1f ns, %.3fx (target: at most 1.10x)\n",
		median(bares), median(shims), median(ratios))
	return nil
}

func main() {
	log.SetFlags(0)
	if flag.Parse(); *calls < 1 || *rounds < 1 {
		log.Fatal("-calls and -rounds must be at least 1")
	}
	gpu, err := cushim.Open(0)
	if err != nil {
		log.Fatal(err)
	}
	if C.find() == 0 {
		log.Fatal("the driver is not on the loader's path: name it in CUSHIM_CUDA_LIBRARY")
	}
	if err := gpu.Do(compare); err != nil {
		log.Fatal(err)
	}
}
