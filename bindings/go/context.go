package cushim

import (
	"fmt"
	"math"
	"strings"
	"unsafe"

	"cushim/generated/cuda"
)

// A Context is a device's primary context, which other CUDA code in the process shares. Closing it
// leaves its buffers, streams and modules usable: it ends after them.
type Context struct {
	*Object[cuda.CUcontext]
	device cuda.CUdevice
}

// DeviceCount tells how many devices there are. The first call of this or Open loads the driver.
func DeviceCount() (int, error) {
	if err := cuda.CuInit(0); err != nil {
		return 0, err
	}
	var count int32
	err := cuda.CuDeviceGetCount(&count)
	return int(count), err
}

// Open gives the context of a device. They are numbered from 0.
func Open(ordinal int) (*Context, error) {
	if ordinal < 0 || ordinal > math.MaxInt32 {
		return nil, fmt.Errorf("cushim: device %d: %w", ordinal, cuda.CUDA_ERROR_INVALID_DEVICE)
	}
	if err := cuda.CuInit(0); err != nil {
		return nil, err
	}
	if err := watchPressure(); err != nil {
		return nil, err
	}
	var device cuda.CUdevice
	if err := cuda.CuDeviceGet(&device, int32(ordinal)); err != nil {
		return nil, err
	}
	var handle cuda.CUcontext
	var ref cuda.Cushim_ref
	retain := func() error { return cuda.CuDevicePrimaryCtxRetain_owned(&handle, device, &ref) }
	if err := onThread(retain); err != nil {
		return nil, err
	}
	return &Context{Adopt[cuda.CUcontext](ref), device}, nil
}

// Name is the name of the context's device.
func (c *Context) Name() (string, error) {
	var name [256]byte
	err := cuda.CuDeviceGetName(&name[0], int32(len(name)-1), c.device)
	return cuda.GoString(&name[0]), err
}

// Attribute is a property of the context's device.
func (c *Context) Attribute(attribute cuda.CUdevice_attribute) (int, error) {
	var value int32
	err := cuda.CuDeviceGetAttribute(&value, attribute, c.device)
	return int(value), err
}

// Synchronize waits for all the work in the context.
func (c *Context) Synchronize() error {
	return c.Do(func(cuda.CUcontext) error { return cuda.CuCtxSynchronize() })
}

// Reset destroys everything in the context, for the whole process. Its objects then give
// [ErrClosed]; call [Open] again to go on. Other goroutines may close objects meanwhile, but must
// not use them: a reset does not wait for that, and the driver may crash.
func (c *Context) Reset() error {
	return onThread(func() error {
		return c.hold(func(cuda.CUcontext) error { return cuda.CuDevicePrimaryCtxReset(c.device) })
	})
}

// OnLog calls f with each line of the driver's log, until the result is closed or unreachable. f
// runs inside the call that failed, on any thread, and must not wait for CUDA. It needs a driver
// for CUDA 12.9.
func OnLog(f func(level cuda.CUlogLevel, message string)) (*Subscription, error) {
	if err := cuda.CuInit(0); err != nil {
		return nil, err
	}
	function, data := cuda.Bind_CUlogsCallback(func(level cuda.CUlogLevel, message *byte, length uint) {
		f(level, strings.TrimRight(string(unsafe.Slice(message, length)), "\x00\n"))
	})
	var handle cuda.CUlogsCallbackHandle
	var ref cuda.Cushim_ref
	if err := cuda.CuLogsRegisterCallback_closure(function, data, &handle, 0, cuda.Drop, &ref); err != nil {
		return nil, err
	}
	return &Subscription{Adopt[cuda.CUlogsCallbackHandle](ref)}, nil
}

// A Subscription is a callback that is called any number of times.
type Subscription struct {
	closure *Object[cuda.CUlogsCallbackHandle]
}

// Close admits no further call. One that has begun may still be running.
func (s *Subscription) Close() error { return s.closure.Close() }
