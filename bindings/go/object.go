// Package cushim binds the CUDA driver and NVRTC.
//
// Every function and method may be called from any goroutine, also while another closes the same
// object. No context is ever left current on a thread, so goroutines may move as they like.
//
// The whole of both APIs, with C's names, is in [cushim/generated/cuda] and
// [cushim/generated/nvrtc]. [Object.Do] and [Adopt] join the two levels.
package cushim

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"cushim/generated/cuda"
)

// An Error is a failure of the driver or of cushim's runtime, with cushim's explanation. Look for a
// status with [errors.Is], as in errors.Is(err, cuda.CUDA_ERROR_OUT_OF_MEMORY).
type Error = cuda.Error

// ErrClosed is the error for using an object that was closed, or that died with its context.
var ErrClosed = errors.New("cushim: the object is closed")

const gone = cuda.RuntimeStatus(cuda.CUSHIM_GONE)

// A Handle is what the library calls an object by: a pointer, or a device address.
type Handle interface{ ~uintptr | ~uint64 }

// An Object owns something of a library. If it is never closed, it is released some time after the
// collector has found it unreachable, once the work that was queued until then is done.
type Object[H Handle] struct {
	ref     cuda.Cushim_ref
	cleanup runtime.Cleanup
}

// Adopt takes over the ref that an _owned or _closure form gave.
func Adopt[H Handle](ref cuda.Cushim_ref) *Object[H] {
	object := &Object[H]{ref: ref}
	object.cleanup = runtime.AddCleanup(object, releaseLater, ref)
	return object
}

// A cleanup must not block, and has nobody to tell. A failed destroy shows in Flush.
func releaseLater(ref cuda.Cushim_ref) { _ = cuda.Cushim_release_later(ref) }

// Ref lends the ref, for the runtime's functions. It lasts until o is closed or unreachable.
func (o *Object[H]) Ref() cuda.Cushim_ref { return o.ref }

// Close destroys the object, and may wait for the GPU. If a call, a graph or a child still uses the
// object, Close returns at once and the destroy follows the last of them. A second Close does
// nothing.
func (o *Object[H]) Close() error {
	o.cleanup.Stop()
	err := onThread(func() error { return cuda.Cushim_release(o.ref) })
	runtime.KeepAlive(o)
	if errors.Is(err, gone) {
		return nil
	}
	return err
}

// Do calls f with the object's handle. Until f returns, the object is not destroyed, the goroutine
// stays on its thread, and the object's context is current there.
func (o *Object[H]) Do(f func(handle H) error) error {
	return onThread(func() error { return o.within(0, f) })
}

// hold is Do for an operand: it leaves the current context alone.
func (o *Object[H]) hold(f func(handle H) error) error { return o.within(cuda.CUSHIM_HOLD_ONLY, f) }

func (o *Object[H]) within(flags uint32, f func(handle H) error) error {
	var scope cuda.Cushim_scope
	if err := o.enter(flags, &scope); err != nil {
		return err
	}
	defer cuda.Cushim_leave(&scope)
	return f(H(scope.Handle))
}

func (o *Object[H]) enter(flags uint32, scope *cuda.Cushim_scope) error {
	err := cuda.Cushim_enter(o.ref, flags, scope)
	runtime.KeepAlive(o)
	if errors.Is(err, gone) {
		return fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return err
}

// create calls an _owned form in the parent's context.
func create[H, P Handle](parent *Object[P], owned func(*H, *cuda.Cushim_ref) error) (*Object[H], error) {
	var handle H
	var ref cuda.Cushim_ref
	if err := parent.Do(func(P) error { return owned(&handle, &ref) }); err != nil {
		return nil, err
	}
	return Adopt[H](ref), nil
}

// Flush waits for the destroys that were put off and are due, and reports the first that failed.
func Flush() error { return cuda.Cushim_flush(-1) }

// Counts are the numbers of objects, allocations, bytes and closures.
type Counts = cuda.Cushim_counts

// Live counts what has not been destroyed yet, for tests that look for leaks.
func Live() (counts Counts) {
	cuda.Cushim_count(&counts)
	return counts
}

func bytesOf[T any](values []T) (unsafe.Pointer, uint) {
	var one T
	return unsafe.Pointer(unsafe.SliceData(values)), uint(len(values)) * uint(unsafe.Sizeof(one))
}
