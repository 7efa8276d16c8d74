// Package simulator has the controls of cushim's simulated driver that the tests need. They are
// declared in cushim_sim.h, which an installed module does not have.
package simulator

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void *library;
#define CALL(result, name, parameters) ((result(*) parameters)dlsym(library, "cushim_sim_" #name))

static int present(void)
{
    const char *path = getenv("CUSHIM_CUDA_LIBRARY");
    library = path ? dlopen(path, RTLD_NOW) : NULL;
    return library && dlsym(library, "cushim_sim_table");
}

static int scale(const void *launch, void *data)
{
    struct { uint64_t x; float by; int32_t n; } given;
    uint64_t size;
    memcpy(&given, CALL(void *, parameters, (uint64_t *))(&size), sizeof given);
    float *x = CALL(void *, bytes, (uint64_t, uint64_t))(given.x, given.n * sizeof *x);
    for (int i = 0; x && i < given.n; i++)
        x[i] *= given.by;
    return x ? 0 : 700;
}

static void set_scale(void) { CALL(int, set_kernel, (const char *, void *, void *))("scale", scale, NULL); }
static void set_devices(int count) { CALL(int, set_device_count, (int))(count); }
static void set_memory(uint64_t bytes) { CALL(int, set_device_memory, (uint64_t))(bytes); }
static void count(uint64_t *counts) { CALL(int, count, (int, uint64_t *))(-1, counts); }
static int hold(char *function) { return CALL(int, hold, (char *, uint64_t, int))(function, 1, 0); }
static void wait_held(int hold) { CALL(int, wait_held, (int, int))(hold, -1); }
static void resume(int hold) { CALL(int, resume, (int))(hold); }
*/
import "C"

import "unsafe"

// Present tells whether CUSHIM_CUDA_LIBRARY names the simulator. The functions below need that.
var Present = C.present() != 0

// The simulator gets two devices. It runs no kernel, so it gets a stand-in for
// scale(float *x, float by, int n).
func init() {
	if Present {
		C.set_devices(2)
		C.set_scale()
	}
}

// SetMemory sets the size of the device.
func SetMemory(bytes uint64) { C.set_memory(C.uint64_t(bytes)) }

// Count gives the number of live objects, and of destroys that were refused so far.
func Count() (live, invalidFrees uint64) {
	var counts [5]C.uint64_t
	C.count(&counts[0])
	return uint64(counts[1]), uint64(counts[4])
}

// Hold runs start in a goroutine, and returns once that is stopped just inside the function.
func Hold(function string, start func()) (resume func()) {
	name := C.CString(function)
	defer C.free(unsafe.Pointer(name))
	hold := C.hold(name)
	go start()
	C.wait_held(hold)
	return func() { C.resume(hold) }
}
